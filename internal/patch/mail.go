package patch

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/git"
)

var mimeHeader = regexp.MustCompile(`(?im)^content-(?:type|transfer-encoding):`)

// decodeMails returns the diffs of a mail or an mbox, as 'git am' would find them in any encoding or attachment.
func decodeMails(ctx context.Context, text string) (string, error) {
	if !mimeHeader.MatchString(text) {
		return text, nil
	}
	dir, err := os.MkdirTemp("", "longtail-mail")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := git.Run(ctx, dir, []byte(strings.TrimLeft(text, " \t\n")), "mailsplit", "-b", "-d9", "-o."); err != nil {
		return "", err
	}
	mails, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var diffs strings.Builder
	for _, entry := range mails {
		diff, err := diffOfMail(ctx, dir, entry.Name())
		if err != nil {
			return "", err
		}
		diffs.Write(diff)
	}
	return diag.Normalize(diffs.String()), nil
}

func diffOfMail(ctx context.Context, dir, name string) ([]byte, error) {
	mail, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	if _, err := git.Run(ctx, dir, mail, "mailinfo", "-n", "message", "diff"); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "diff"))
}
