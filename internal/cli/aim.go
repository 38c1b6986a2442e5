package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"longtail/internal/aim"
	"longtail/internal/diag"
	"longtail/internal/kernel"
)

// aimFlags holds the flags that say what to build, and which code to spend the time on.
type aimFlags struct {
	focus         []string
	patch, module string
	build         kernel.Options
}

func (f *aimFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.focus, "focus", nil,
		"spend the time on this `code`: directories, files or functions of the kernel")
	flags.StringVar(&f.patch, "patch", "",
		"build the kernel with this `change`, a diff file or a git range, and aim at its lines")
	flags.StringVar(&f.module, "module", "", "build, load, describe and aim at the driver in this `directory`")
	addBuildFlags(flags, &f.build)
}

func (f *fuzzFlags) checkAim() error {
	g := &f.guest
	isAimed := len(patterns(f.aim.focus)) > 0 || f.aim.patch != "" || f.aim.module != ""
	switch {
	case f.MaxCrashes < 0:
		return diag.Usagef("--max-crashes cannot be negative")
	case isAimed && (g.executor != nativeExecutor || f.feedback == "off"):
		return diag.Usagef("--focus, --patch and --module need the native executor, and feedback")
	case f.aim.patch != "" && (f.aim.module != "" || len(g.modules) > 0):
		return diag.Usagef("--patch cannot go with modules, since they fit only one of its two kernels")
	case f.aim.buildsKernel() && g.Kernel != "" && f.aim.patch == "":
		return diag.Usagef(
			"--profile, --fragment, --sanitizer and --llvm say how to build a kernel, so they cannot go with --kernel")
	}
	if err := f.aim.build.Check(); err != nil {
		return diag.UsageError{Err: err}
	}
	return nil
}

// buildsKernel reports whether the flags ask for another kernel than the default one.
func (f *aimFlags) buildsKernel() bool {
	return f.build.Profile != "" && f.build.Profile != "default" || len(f.build.Fragments) > 0 ||
		f.build.Sanitizer != "" || f.build.LLVM != "" || len(f.build.Enable) > 0
}

func printGoals(w io.Writer, goals []aim.Status) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, g := range goals {
		how, calls := g.Progress(), strings.Join(g.Calls[:min(len(g.Calls), 3)], ", ")
		switch {
		case g.Entered && calls == "":
			how += " at a crash, or as a program's files were closed"
		case g.Entered:
			how += " by " + calls
		case calls == "":
			how += "; it may need a description, a device or a kernel option"
		default:
			how += "; the closest calls are " + calls
		}
		fmt.Fprintf(table, "  focus     %s\t%d of %d lines reached\t%s\n", diag.Printable(g.Name), g.Lines.Reached,
			g.Lines.Total, how)
	}
	table.Flush()
}
