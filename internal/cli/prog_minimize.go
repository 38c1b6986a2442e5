package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/guests"
	"longtail/internal/prog"
)

func init() { register("prog", progMinimizeCommand) }

type minimizeFlags struct {
	guest         guestFlags
	spec          targetSpec
	keep, workdir string
	names         bool
}

func progMinimizeCommand(a *app) *cobra.Command {
	var f minimizeFlags
	cmd := &cobra.Command{
		Use:   "minimize FILE",
		Short: "Drop the calls and values of a program that a property does not need",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.minimize(cmd.Context(), f, args[0]) },
	}
	f.guest.addFlags(cmd.Flags())
	f.spec.addFlags(cmd.Flags())
	addWorkdirFlag(cmd.Flags(), &f.workdir)
	addNamesFlag(cmd.Flags(), &f.names)
	cmd.Flags().StringVar(&f.keep, "keep", "coverage",
		"the `property`: coverage, new (coverage that the workdir's corpus lacks), success:CALL or crash")
	return cmd
}

// property returns the way to learn what a program does now, and must go on doing.
func (f minimizeFlags) property(target *prog.Target) (func(*guests.Runner) (guests.Property, error), error) {
	switch kind, name, _ := strings.Cut(f.keep, ":"); kind {
	case "coverage":
		return func(*guests.Runner) (guests.Property, error) { return guests.Coverage(nil), nil }, nil
	case "new":
		return func(runner *guests.Runner) (guests.Property, error) {
			known, err := readStore(f.workdir, runner.StoredEdges)
			return guests.Coverage(known), err
		}, nil
	case "crash":
		return func(*guests.Runner) (guests.Property, error) { return guests.Crash, nil }, nil
	case "success":
		call, err := target.Find(name)
		if err != nil {
			return nil, diag.UsageError{Err: err}
		}
		return func(*guests.Runner) (guests.Property, error) { return guests.Success(call), nil }, nil
	}
	return nil, diag.Usagef("--keep must be coverage, new, success:CALL or crash")
}

func (a *app) minimize(ctx context.Context, f minimizeFlags, file string) error {
	if err := f.guest.check(&f.spec); err != nil {
		return err
	}
	target, err := a.loadTarget(f.spec)
	if err != nil {
		return err
	}
	makeProperty, err := f.property(target)
	if err != nil {
		return err
	}
	p, err := readProgram(target, file, false)
	if err != nil {
		return err
	}
	runner, err := a.startRunner(ctx, &f.guest)
	if err != nil {
		return err
	}
	defer runner.Close()
	property, err := makeProperty(runner)
	if err == nil {
		p, err = runner.Minimize(ctx, p, property)
	}
	if err != nil {
		return fmt.Errorf("%s, with --keep %s: %w", file, f.keep, err)
	}
	text := textOf(p, f.names)
	return a.result(map[string]any{"text": text, "calls": p.CallNames()}, func(w io.Writer) { fmt.Fprint(w, text) })
}
