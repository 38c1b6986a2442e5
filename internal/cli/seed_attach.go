package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/seed/attach"
)

func init() { register("seed", seedAttachCommand) }

func seedAttachCommand(a *app) *cobra.Command {
	var cfg attach.Config
	var spec targetSpec
	var model llmFlags
	var workdir string
	var duration time.Duration
	cmd := &cobra.Command{
		Use:     "attach",
		Short:   "Feed a running syz-manager programs for the calls that its corpus lacks",
		Example: "  longtail seed attach --manager http://127.0.0.1:56741 --descriptions ~/syzkaller",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			spec.Descriptions = cmp.Or(spec.Descriptions, os.Getenv("SYZKALLER_DIR"))
			switch address, _ := url.Parse(cfg.URL); {
			case address == nil || address.Scheme != "http" && address.Scheme != "https":
				return diag.Usagef(
					`--manager must be the address of syz-manager's "http", such as http://127.0.0.1:56741`)
			case spec.Descriptions == "":
				return diag.Usagef("name the manager's checkout with --descriptions or SYZKALLER_DIR")
			case cfg.Batch < 1 || cfg.Interval <= 0 || duration < 0:
				return diag.Usagef("--batch and --interval must be above 0, and --duration cannot be negative")
			}
			err = model.check()
			if err == nil && model.URL != "" {
				cfg.Model, err = model.connect(workdir, 0), disk.MkdirAll(workdir)
			}
			if err == nil {
				cfg.Target, err = a.loadTarget(spec)
			}
			cfg.Log = a.log
			if err != nil {
				return err
			}
			ctx, stop := context.WithTimeout(cmd.Context(), cmp.Or(duration, 1<<62))
			defer stop()
			s, err := attach.Run(ctx, cfg)
			if err != nil {
				return err
			}
			return a.result(s, func(w io.Writer) {
				fmt.Fprintf(
					w, "%d seeds sent, %d refused; of %d enabled calls, the corpus held %d before and %d after\n",
					s.Sent, s.Refused, s.Enabled, s.CoveredBefore, s.CoveredAfter)
			})
		},
	}
	flags := cmd.Flags()
	spec.addFlags(flags)
	model.addFlags(flags)
	flags.StringVar(&workdir, "workdir", "workdir", "`directory` for the record of a model's requests")
	flags.StringVar(&cfg.URL, "manager", "", "`URL` of the manager's pages")
	flags.IntVar(&cfg.Batch, "batch", 20, "seeds to send at a time; the manager runs them before its own programs")
	flags.DurationVar(&cfg.Interval, "interval", 10*time.Second, "the pause between batches")
	flags.DurationVar(&duration, "duration", 0, "stop after this long")
	return cmd
}
