package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/repro/judge"
	"longtail/internal/shell"
)

func init() { register("", shellCommand) }

// exitGuestDown is the status of a shell that its guest did not outlive. ssh has the same for a lost connection.
const exitGuestDown = 255

func shellCommand(a *app) *cobra.Command {
	var f subjectFlags
	var opts shell.Options
	cmd := &cobra.Command{
		Use:   "shell [CRASH|FILE|FOLDER]",
		Short: "Open a root shell in a guest, with a crash's reproducer at hand",
		Long: "Open a root shell in a guest of a crash's kernel, with its reproducer built as ./repro.\n" +
			"The exit status is the shell's, or 255 if the kernel crashes.",
		Example: "  longtail shell planted_key --share .\n  longtail shell planted_key --gdb\n" +
			"  longtail shell --kernel ~/linux --run 'uname -a'",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.prepareShell(cmd, &f, args, &opts); err != nil {
				return err
			}
			return a.shell(cmd.Context(), opts)
		},
	}
	flags := cmd.Flags()
	f.addFlags(flags)
	flags.StringVar(&opts.Command, "run", "", "run this `command` in the place of an interactive shell")
	flags.StringVar(&opts.Share, "share", "", "give the guest this `directory` as /share")
	flags.BoolVar(&opts.ReadOnly, "read-only", false, "keep the guest from writing to that directory")
	flags.BoolVar(&opts.Debug, "gdb", false, "run the reproducer, or the command, under gdb, and stop at the kernel's report")
	return cmd
}

func (a *app) prepareShell(cmd *cobra.Command, f *subjectFlags, args []string, opts *shell.Options) (err error) {
	if a.json && (opts.Command == "" || opts.Debug) {
		return diag.Usagef("--json needs --run, and no --gdb")
	}
	if len(args) == 0 {
		if err := cmp.Or(f.settle(a, cmd.Flags()), f.check()); err != nil {
			return err
		}
		f.guest.Setup = f.setup()
		opts.Guest, err = a.guestFor(cmd.Context(), f)
		return err
	}
	var s *judge.Subject
	s, opts.Guest, err = a.openSubject(cmd.Context(), f, cmd.Flags(), args[0])
	if err != nil {
		return err
	}
	opts.Reproducer, err = s.AsC()
	if err != nil {
		a.log.Warn("the guest gets no reproducer", "error", err)
	}
	return nil
}

// maxShellOutput bounds what --json keeps.
const maxShellOutput = 16 << 20

type cappedText struct{ strings.Builder }

func (c *cappedText) Write(data []byte) (int, error) {
	c.Builder.Write(data[:min(len(data), maxShellOutput-c.Len())])
	return len(data), nil
}

func (a *app) shell(ctx context.Context, opts shell.Options) error {
	var kept cappedText
	opts.Input = os.Stdin
	opts.Output = a.stdout
	opts.Log = a.log
	if a.json {
		opts.Output = &kept
	}
	result, err := shell.Run(ctx, opts)
	if err != nil || opts.Debug {
		return err
	}
	shown := struct {
		shell.Result
		Output string `json:"output"`
	}{result, kept.String()}
	err = a.result(shown, func(io.Writer) {
		if result.Crash != nil {
			fmt.Fprintf(a.stderr, "\nThe kernel has crashed: %s\n\n%s", result.Crash.Title, result.Crash.Brief())
		}
	})
	switch {
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case result.Crash != nil || result.Status < 0:
		return statusError{errReported, exitGuestDown}
	case result.Status > 0:
		return statusError{errReported, result.Status}
	}
	return nil
}
