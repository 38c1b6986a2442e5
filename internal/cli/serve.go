package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/kernel"
	"longtail/internal/web"
)

func init() { register("", serveCommand) }

// viewFlags holds the flags of the commands that show a workdir beside its kernel's source.
type viewFlags struct {
	workdir string
	kernel  campaign.KernelChoice
}

func (f *viewFlags) addFlags(flags *pflag.FlagSet) {
	addWorkdirFlag(flags, &f.workdir)
	flags.StringVar(&f.kernel.Image, "kernel", "", "the `path` of the kernel that was fuzzed, if it has moved")
	addSourceFlag(flags, &f.kernel.Source)
}

func (f viewFlags) open() (_ *campaign.View, err error) {
	if f.kernel.Image != "" {
		f.kernel.Image, err = kernel.FindImage(f.kernel.Image)
		if err != nil {
			return nil, err
		}
	}
	return campaign.OpenView(f.workdir, f.kernel)
}

func serveCommand(a *app) *cobra.Command {
	var f viewFlags
	var address string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard of a workdir until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view, err := f.open()
			if err != nil {
				return err
			}
			server, err := web.Listen(address, os.Getenv(web.TokenVariable), view)
			if err != nil {
				return err
			}
			defer server.Close()
			err = a.result(map[string]string{"url": server.URL}, func(w io.Writer) { fmt.Fprintln(w, server.URL) })
			if err == nil {
				<-cmd.Context().Done()
			}
			return err
		},
	}
	f.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&address, "http", "127.0.0.1:0", "the `address` to listen on; port 0 picks a free one")
	return cmd
}
