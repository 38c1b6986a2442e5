package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
	"longtail/internal/diag"
)

func init() { register("crash", crashShowCommand) }

func crashShowCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "show CRASH",
		Short: "Show a crash's first report, given the start of its ID or a part of its title",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			store, err := openCrashes(workdir)
			if err != nil {
				return err
			}
			found, err := store.Find(args[0])
			if err != nil {
				return err
			}
			// A guest that went silent has a log but no report.
			report, _ := os.ReadFile(filepath.Join(found.Dir, "report0"))
			shown := struct {
				crash.Crash
				Report string `json:"report"`
				Log    string `json:"log"`
			}{found, string(report), filepath.Join(found.Dir, "log0")}
			return a.result(shown, func(w io.Writer) {
				fmt.Fprintf(w, "%s\nSeen %d times. The console and the programs in flight are in %s\n\n", found.Title, found.Count, shown.Log)
				for line := range strings.Lines(shown.Report) {
					fmt.Fprintln(w, diag.Printable(strings.TrimRight(line, "\r\n")))
				}
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
