package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"longtail/internal/crash"
	"longtail/internal/diag"
)

func init() { register("crash", crashShowCommand) }

func findCrash(workdir string, losses bool, query string) (listedCrash, error) {
	store, err := openCrashes(workdir, losses)
	if err != nil {
		return listedCrash{}, err
	}
	found, err := store.Find(query)
	if err != nil {
		return listedCrash{}, err
	}
	return listed(store, found), nil
}

func printDetails(w io.Writer, d crash.Details) {
	for _, fact := range [][2]string{
		{"Damaged", d.Corrupted}, {"Guilty file", d.GuiltyFile}, {"Maintainers", strings.Join(d.Maintainers, ", ")},
	} {
		if fact[1] != "" {
			fmt.Fprintf(w, "%s: %s\n", fact[0], diag.Printable(fact[1]))
		}
	}
}

func crashShowCommand(a *app) *cobra.Command {
	var workdir string
	var losses bool
	cmd := &cobra.Command{
		Use:   "show CRASH",
		Short: "Show a crash's first report and its reproducer, given the start of its ID or a part of its title",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			found, err := findCrash(workdir, losses, args[0])
			if err != nil {
				return err
			}
			shown := struct {
				listedCrash
				Report     string `json:"report"`
				Log        string `json:"log"`
				Reproducer string `json:"reproducer"`
			}{found, found.Read("report0"), found.Path("log0"), found.ReproducerFile(crash.ReproFile)}
			return a.result(shown, func(w io.Writer) {
				fmt.Fprintln(w, found.titles())
				times := english.Plural(found.Count, "time", "")
				fmt.Fprintf(w, "Seen %s. The console and the programs in flight are in %s\n", times, shown.Log)
				printDetails(w, found.Details)
				if found.Images != "" {
					fmt.Fprintln(w, "Image:", found.Images)
				}
				fmt.Fprintf(w, "Unprivileged: %s\n", crash.ExplainUnprivileged(found.Unprivileged))
				fmt.Fprint(w, diag.PrintableLines("\n"+shown.Report+"\n"+shown.Reproducer))
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	addLossesFlag(cmd.Flags(), &losses)
	return cmd
}
