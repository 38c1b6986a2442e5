package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/git"
	"longtail/internal/kernel"
)

// part is one patch of a series.
type part struct {
	subject, diff string
	// These are from a subject such as "[PATCH v2 3/7]", or 0.
	version, number, of int
}

var (
	mailHeader = regexp.MustCompile(`(?im)^(?:content-(?:type|transfer-encoding)|subject):`)
	subjectOf  = regexp.MustCompile(`(?m)^Subject: (.*)`)
	tags       = regexp.MustCompile(`^(?:\[[^\]]*\]\s*)*`)
	versionTag = regexp.MustCompile(`(?i)(?:\b|PATCH)v(\d{1,3})\b`)
	numberTag  = regexp.MustCompile(`\b(\d{1,4})/(\d{1,4})\b`)
	reply      = regexp.MustCompile(`(?i)^(?:\[[^\]]*\]\s*)*(?:re|aw):`)
	hunk       = regexp.MustCompile(`(?m)^(?:@@ -\d|diff --git )`)
)

const maxMails = 1000

// decodeMails returns the patches of a mail or an mbox, as 'git am' would find them in any encoding or attachment.
// Text that is no mail is one patch.
func decodeMails(ctx context.Context, text string) (parts []part, err error) {
	before, _, _ := strings.Cut(text, "\n@@ -")
	if !mailHeader.MatchString(before) {
		return []part{{diff: text}}, nil
	}
	dir, err := os.MkdirTemp("", "longtail-mail")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	_, err = git.Run(ctx, dir, []byte(strings.TrimLeft(text, " \t\n")), "mailsplit", "-b", "-d9", "-o.")
	if err != nil {
		return nil, err
	}
	mails, err := os.ReadDir(dir)
	if len(mails) > maxMails {
		err = fmt.Errorf("it has %d mails, and the limit is %d", len(mails), maxMails)
	}
	for i := 0; err == nil && i < len(mails); i++ {
		var p part
		p, err = readMail(ctx, dir, mails[i].Name())
		parts = append(parts, p)
	}
	return parts, err
}

func readMail(ctx context.Context, dir, name string) (p part, err error) {
	mail, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return p, err
	}
	headers, err := git.Run(ctx, dir, mail, "mailinfo", "-k", "message", "diff")
	if err != nil {
		return p, err
	}
	diff, err := os.ReadFile(filepath.Join(dir, "diff"))
	p.diff = diag.Normalize(string(diff))
	if match := subjectOf.FindSubmatch(headers); match != nil {
		p.subject = diag.Printable(string(match[1]))
	}
	label := tags.FindString(p.subject)
	if match := versionTag.FindStringSubmatch(label); match != nil {
		p.version, _ = strconv.Atoi(match[1])
	}
	if match := numberTag.FindStringSubmatch(label); match != nil {
		p.number, _ = strconv.Atoi(match[1])
		p.of, _ = strconv.Atoi(match[2])
	}
	return p, err
}

// inOrder takes the latest version of a series out of its thread, whose mails come in any order, with a cover
// letter, reviews and older versions among them.
func inOrder(mails []part) ([]part, error) {
	if len(mails) == 1 {
		return mails, nil
	}
	parts := slices.DeleteFunc(mails, func(p part) bool { return !hunk.MatchString(p.diff) || p.of > 0 && p.number == 0 })
	// A review may hold a diff of its own. With nothing else, that is what is meant.
	isReply := func(p part) bool { return reply.MatchString(p.subject) }
	if own := slices.DeleteFunc(slices.Clone(parts), isReply); len(own) > 0 {
		parts = own
	}
	if len(parts) == 0 {
		return nil, errors.New("none of its mails holds a diff")
	}
	latest := slices.MaxFunc(parts, func(a, b part) int { return max(a.version, 1) - max(b.version, 1) })
	parts = slices.DeleteFunc(parts, func(p part) bool { return max(p.version, 1) != max(latest.version, 1) })
	if latest.of == 0 {
		return parts, nil
	}
	slices.SortStableFunc(parts, func(a, b part) int { return a.number - b.number })
	// A mail that went to two lists is there twice.
	parts = slices.CompactFunc(parts, func(a, b part) bool { return a.number == b.number && a.diff == b.diff })
	for i := range max(len(parts), latest.of) {
		if i == len(parts) || parts[i].number != i+1 || parts[i].of != latest.of {
			return nil, fmt.Errorf("it does not have patch %d/%d exactly once; 'b4 am' fetches a whole series",
				min(i+1, latest.of), latest.of)
		}
	}
	return parts, nil
}

// readSeries returns the text of a file, which may be compressed, or of a directory of 'git format-patch'.
func readSeries(ctx context.Context, path string) (text string, err error) {
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		paths, _ = fs.Glob(os.DirFS(path), "*.patch")
		for i := range paths {
			paths[i] = filepath.Join(path, paths[i])
		}
	}
	if len(paths) == 0 {
		return "", fmt.Errorf("%s is a directory with no .patch file", path)
	}
	for _, file := range paths {
		if file != "-" {
			file, err = kernel.Uncompressed(ctx, file)
		}
		var more string
		if err == nil {
			more, err = disk.ReadInput(file, MaxSize)
		}
		if err != nil {
			return "", err
		}
		more = diag.Normalize(more)
		// Those of 'b4 am -Q' lack the line that starts a mail in an mbox.
		if len(paths) > 1 && !strings.HasPrefix(more, "From ") {
			more = "From - Thu Jan  1 00:00:00 1970\n" + more
		}
		text += strings.TrimSuffix(more, "\n") + "\n"
		if len(text) > MaxSize {
			return "", fmt.Errorf("%s is over the limit of %d MiB", path, MaxSize>>20)
		}
	}
	return text, nil
}
