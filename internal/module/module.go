// Package module fuzzes a driver from outside the kernel's tree: it builds, describes, loads and aims at it.
package module

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/calls"
	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/prog"
	"longtail/internal/target"
)

// Options says which driver to fuzz.
type Options struct {
	// Dir holds its source.
	Dir string
	// Target, if it names no descriptions, gets the built-in ones and those that are generated for the driver.
	Target target.Spec
	Calls  calls.Patterns
	// Focus, if set, names the code to aim at in the place of the whole driver.
	Focus []string
}

// Fuzz runs a campaign on a driver. Cfg lacks the target and its calls. There is a report whenever
// fuzzing has begun, even with an error.
func Fuzz(ctx context.Context, run *campaign.Campaign, cfg campaign.Config, opts Options) (*Report, error) {
	if err := opts.Check(run.Workdir()); err != nil {
		return nil, err
	}
	driver, err := Load(ctx, &cfg.Guest, opts.Dir, run.Workdir(), cfg.Log)
	if err != nil {
		return nil, err
	}
	if opts.Target.Descriptions == "" {
		files, err := survey(ctx, cfg, driver)
		if err != nil {
			return nil, err
		}
		out := filepath.Join(run.Workdir(), "descriptions")
		opts.Target.Descriptions = describe(ctx, driver.Kernel, driver.Source, out, files, cfg)
		cfg.Guest.Setup = cfg.Guest.Setup.With("descriptions", opts.Target.Descriptions)
	}
	if err := cmp.Or(ctx.Err(), selectCalls(&cfg, opts)); err != nil {
		return nil, err
	}
	if len(opts.Focus) == 0 {
		opts.Focus = []string{driver.Home}
	}
	if err := cfg.TakeAim(opts.Focus, nil); err != nil {
		return nil, err
	}
	cfg.FinishRepro = true
	err = run.Run(ctx, cfg)
	if run.Summary() == nil {
		return nil, err
	}
	report := newReport(run, cfg.Likely)
	if err == nil && ctx.Err() == nil && !report.entered {
		err = errors.New("no program has entered the driver; if it needs a parameter or a step before it makes " +
			"its files, give --cmdline MODULE.NAME=VALUE or --setup, and else see --descriptions")
	}
	return report, err
}

// Check refuses what can be seen to be wrong before any slow step.
func (opts Options) Check(workdir string) error {
	if info, err := os.Stat(opts.Dir); err != nil || !info.IsDir() {
		return diag.Usagef(
			"--module takes the directory of a driver's source, and %s is none; for a built .ko, use --load-module",
			opts.Dir)
	}
	if strings.HasPrefix(resolved(opts.Dir), resolved(workdir)) {
		return diag.Usagef(
			"%s is in the workdir, where its copy is made anew at each run; name the original, or another --workdir",
			opts.Dir)
	}
	return nil
}

func resolved(dir string) string {
	dir, _ = filepath.Abs(dir)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	return dir + "/"
}

func selectCalls(cfg *campaign.Config, opts Options) (err error) {
	cfg.Target, err = opts.Target.Load(cfg.Log)
	if err != nil {
		return err
	}
	cfg.Calls, err = calls.Select(cfg.Target, opts.Calls)
	if err != nil {
		return diag.UsageError{Err: err}
	}
	isBuiltin := func(call *prog.Syscall) bool { return target.IsBuiltin(call.Path) }
	cfg.Likely = slices.DeleteFunc(slices.Clone(cfg.Calls.Enabled), isBuiltin)
	return nil
}
