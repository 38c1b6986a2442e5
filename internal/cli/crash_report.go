package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
	"longtail/internal/disk"
)

func init() { register("crash", crashReportCommand) }

func crashReportCommand(a *app) *cobra.Command {
	var workdir, out string
	var asMIME bool
	cmd := &cobra.Command{
		Use:     "report CRASH",
		Short:   "Print a report for the maintainers; nothing is sent",
		Example: "  longtail crash report planted_key --out mail\n  longtail crash report planted_key --mime >bug.eml",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			found, err := findCrash(workdir, false, args[0])
			if err != nil {
				return err
			}
			text := found.Mail()
			if out != "" {
				err = saveMail(out, append(found.Attachments(), crash.Attachment{Name: "mail.txt", Text: text}))
			} else if !asMIME {
				a.log.Info("for the attachments, add --out DIRECTORY or --mime")
			}
			if asMIME {
				text = found.MIME()
			}
			shown := map[string]any{"title": found.Title, "text": text, "attachments": found.Attachments()}
			return cmp.Or(err, a.result(shown, func(w io.Writer) { fmt.Fprint(w, text) }))
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	cmd.Flags().StringVar(&out, "out", "", "also write the mail and its attachments to this new `directory`")
	cmd.Flags().BoolVar(&asMIME, "mime", false, "print one message that holds the attachments too")
	return cmd
}

func saveMail(dir string, files []crash.Attachment) error {
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		if old, err := os.ReadFile(path); err == nil && string(old) != file.Text {
			return fmt.Errorf("%s is there already, and differs; name another --out", path)
		}
	}
	err := disk.MkdirAll(dir)
	for _, file := range files {
		err = cmp.Or(err, disk.WriteFile(filepath.Join(dir, file.Name), []byte(file.Text)))
	}
	return err
}
