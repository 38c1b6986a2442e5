package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"longtail/internal/aim"
	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/kernel"
)

// aimFlags holds the flags that say what to build, and which code to spend the time on.
type aimFlags struct {
	focus         []string
	patch, module string
	build         kernel.Options
	// patched is set once a patch has been read.
	patched *patchRun
}

func (f *aimFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.focus, "focus", nil, "spend the time on this `code`: directories, files or functions of the kernel")
	flags.StringVar(&f.patch, "patch", "", "build the kernel with this `change`, a diff file or a git range, and aim at its lines")
	flags.StringVar(&f.module, "module", "", "build, load, describe and aim at the driver in this `directory`")
	addBuildFlags(flags, &f.build)
}

func (f *fuzzFlags) checkAim() error {
	g, builds := &f.guest, f.aim.build.Profile != "" && f.aim.build.Profile != "default" || len(f.aim.build.Fragments) > 0
	isAimed := len(patterns(f.aim.focus)) > 0 || f.aim.patch != "" || f.aim.module != ""
	switch {
	case f.MaxCrashes < 0:
		return usagef("--max-crashes cannot be negative")
	case isAimed && (g.executor != nativeExecutor || f.feedback == "off"):
		return usagef("--focus, --patch and --module need the native executor, and feedback")
	case f.aim.patch != "" && (f.aim.module != "" || len(g.modules) > 0):
		return usagef("--patch cannot go with modules, since they fit only one of its two kernels")
	case builds && g.Kernel != "" && f.aim.patch == "":
		return usagef("--profile and --fragment say how to build a kernel, so they cannot go with --kernel")
	}
	if err := f.aim.build.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

// buildAimed builds the kernel and the driver that the flags ask for, and points the other flags at them.
func (a *app) buildAimed(ctx context.Context, f *fuzzFlags) (err error) {
	if f.aim.build.Arch = f.guest.Arch; f.aim.patch != "" {
		return a.buildPatched(ctx, f)
	}
	if build := f.aim.build; f.guest.Kernel == "" && (build.Profile != "" && build.Profile != "default" || len(build.Fragments) > 0) {
		build.Source = f.guest.Source
		built, err := a.buildKernel(ctx, build)
		if err != nil {
			return err
		}
		f.guest.Kernel = built.Image
	}
	if f.aim.module != "" {
		return a.buildModule(ctx, f)
	}
	return nil
}

// takeAim finds the code in the kernel that the guests will run.
func (a *app) takeAim(f *fuzzFlags) error {
	names := patterns(f.aim.focus)
	if f.aim.module != "" && len(names) == 0 {
		names = []string{kernel.ModulePrefix + moduleDirName(f.aim.module)}
	}
	if len(names) == 0 && f.aim.patched == nil {
		return nil
	}
	a.log.Info("reading the kernel's code")
	code, err := f.Guest.ReadCode()
	if err != nil {
		return err
	}
	targets, err := aim.Select(code, names)
	if err != nil {
		return usageError{err}
	}
	if p := f.aim.patched; p != nil {
		targets = append(p.Locate(p.patch, code), targets...)
		if err := p.checkBuilt(a); err != nil {
			return err
		}
	}
	if f.Aim = aim.New(code, targets); f.Aim == nil {
		a.log.Warn("no changed line gives coverage, so the whole kernel is fuzzed")
		return nil
	}
	for _, goal := range f.Aim.Goals {
		a.log.Info("aiming", "at", goal.Name, "lines", len(goal.Lines()))
	}
	return nil
}

func printGoals(w io.Writer, goals []campaign.Goal) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, g := range goals {
		how := "by " + strings.Join(g.Calls[:min(len(g.Calls), 3)], ", ")
		if g.Entered && len(g.Calls) == 0 {
			how = "entered at a crash, or as a program's files were closed"
		} else if len(g.Calls) == 0 {
			how = "no call comes near; it may need a description, a device or a kernel option"
		} else if !g.Entered {
			how = "not entered; got to " + g.Nearest + " " + how
		}
		fmt.Fprintf(table, "  focus     %s\t%d of %d lines\t%s\n", diag.Printable(g.Name), g.Lines.Reached, g.Lines.Total, how)
	}
	table.Flush()
}
