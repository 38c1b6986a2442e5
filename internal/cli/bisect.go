package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/bisect"
	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/guests"
	"longtail/internal/kernel"
)

func init() { register("", bisectCommand) }

func bisectCommand(a *app) *cobra.Command {
	var f subjectFlags
	var opts bisect.Options
	cmd := &cobra.Command{
		Use:   "bisect CRASH|FILE|FOLDER",
		Short: "Find the commit that brought a crash, or the one that ended it",
		Long: "Find the commit that brought a crash, or with --fix the one that ended it. Commits are built in the cache,\n" +
			"so your checkout stays as it is. The same command carries on after a stop.\n" +
			"The exit status is 1 if no single commit can be named.",
		Example: "  longtail bisect planted_key --kernel-source ~/linux --good v6.10\n" +
			"  longtail bisect repro.c --kernel-source ~/linux --fix --bad v6.10",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := a.bisect(cmd, &f, opts, args[0])
			if err == nil {
				err = a.result(result, func(w io.Writer) { printBisection(w, result, opts.Fix) })
			}
			if err == nil && len(result.Others) > 0 {
				return errReported
			}
			return err
		},
	}
	flags := cmd.Flags()
	f.addFlags(flags)
	flags.StringVar(&opts.Good, "good", "", "a `commit` without the crash (default: look for one; with --fix, HEAD)")
	flags.StringVar(&opts.Bad, "bad", "", "a `commit` with the crash (default: HEAD)")
	flags.BoolVar(&opts.Fix, "fix", false, "find the commit that ended the crash")
	flags.StringVar(&opts.Build.Config, "kernel-config", "", "the .config `file` to build with (default: the crash's)")
	addBuildFlags(flags, &opts.Build)
	return cmd
}

func (a *app) bisect(cmd *cobra.Command, f *subjectFlags, opts bisect.Options, name string) (*bisect.Result, error) {
	ctx, flags := cmd.Context(), cmd.Flags()
	s, err := a.findSubject(ctx, f, flags, name)
	if err != nil {
		return nil, err
	}
	// The crash's own kernel may be long gone. One that is named gives its config.
	opts.Build.Config = cmp.Or(opts.Build.Config, f.guest.Kernel, s.Folder.Config)
	if s.Saved.Read(crash.ConfigFile) != "" {
		opts.Build.Config = cmp.Or(opts.Build.Config, s.Saved.Path(crash.ConfigFile))
	}
	if err := flags.Set("kernel", ""); err != nil {
		return nil, err
	}
	if err := a.adoptSubject(f, flags, s, true); err != nil {
		return nil, err
	}
	opts.Tree = cmp.Or(f.guest.Source, ".")
	if !kernel.IsTree(opts.Tree) {
		return nil, diag.Usagef("%s is not the top of a Linux source tree; name one with --kernel-source", opts.Tree)
	}
	opts.Build.Arch = f.guest.Arch
	opts.Build.Leaks = f.guest.Leaks
	opts.Build.Progress = a.logBuild()
	opts.Setup = f.guest.Setup
	opts.Target = f.Target
	opts.Workdir = f.workdir
	opts.Log = a.log
	opts.Guest = func(ctx context.Context, image string) (guests.Config, error) {
		f.guest.Kernel = image
		f.guest.Source = ""
		return a.guestFor(ctx, f)
	}
	return bisect.Run(ctx, s, opts)
}

func printBisection(w io.Writer, r *bisect.Result, isFix bool) {
	verb := "brought"
	if isFix {
		verb = "ended"
	}
	fmt.Fprintln(w, r.Title)
	if len(r.Others) == 0 {
		fmt.Fprintf(w, "was %s by %.12s (\"%s\")\n", verb, r.Hash, r.Subject)
	} else {
		fmt.Fprintf(w, "was %s by one of these, since the commits between them could not be tested:\n", verb)
		for _, c := range append([]crash.Commit{r.Commit}, r.Others...) {
			fmt.Fprintf(w, "    %.12s (\"%s\")\n", c.Hash, c.Subject)
		}
	}
	if r.Release != "" {
		fmt.Fprintf(w, "First in %s. ", r.Release)
	}
	fmt.Fprintf(w, "Confidence %.1f%%, from %d commits tested.\n", 100*r.Confidence, r.Tested)
}
