// Package module fuzzes a driver from outside the kernel's tree: it builds, describes, loads and aims at it.
package module

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/calls"
	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/kernel"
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

// Fuzz runs a campaign on a driver. Cfg lacks the target and its calls. There is a summary whenever
// fuzzing has begun, even with an error.
func Fuzz(ctx context.Context, run *campaign.Campaign, cfg campaign.Config, opts Options) (*campaign.Summary, error) {
	if err := opts.Check(run.Workdir()); err != nil {
		return nil, err
	}
	built, err := kernel.BuildOf(cfg.Guest.Kernel)
	if err != nil {
		return nil, err
	}
	home := filepath.Join(kernel.ModulePrefix, dirName(opts.Dir))
	cfg.Log.Info("building the module", "dir", opts.Dir)
	objects, err := built.BuildModule(ctx, opts.Dir, filepath.Join(run.Workdir(), home))
	if err != nil {
		return nil, err
	}
	if err := load(ctx, &cfg, objects); err != nil {
		return nil, err
	}
	if opts.Target.Descriptions == "" {
		opts.Target.Descriptions = describe(ctx, built, opts.Dir, filepath.Join(run.Workdir(), "descriptions"), cfg)
		cfg.Guest.Setup = cfg.Guest.Setup.With("descriptions", opts.Target.Descriptions)
	}
	if err := cmp.Or(ctx.Err(), selectCalls(&cfg, opts)); err != nil {
		return nil, err
	}
	if len(opts.Focus) == 0 {
		opts.Focus = []string{home}
	}
	if err := cfg.TakeAim(opts.Focus, nil); err != nil {
		return nil, err
	}
	cfg.FinishRepro = true
	err = run.Run(ctx, cfg)
	return run.Summary(), err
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
	dir, _ = filepath.EvalSymlinks(dir)
	return dir + "/"
}

var oddCharacters = regexp.MustCompile(`[^\w.-]`)

// dirName names a driver's copy in the workdir, in a way that make can work with.
func dirName(dir string) string {
	dir, _ = filepath.Abs(dir)
	return oddCharacters.ReplaceAllString(filepath.Base(dir), "_")
}

// load adds modules to those that guests have.
func load(ctx context.Context, cfg *campaign.Config, objects []string) (err error) {
	var paths []string
	for _, m := range cfg.Guest.Modules {
		whole, _ := filepath.Abs(m.Path)
		paths = append(paths, whole)
	}
	paths = append(paths, objects...)
	cfg.Guest.Setup = cfg.Guest.Setup.With("load-module", strings.Join(paths, ","))
	cfg.Guest.Modules, err = kernel.LinkModules(ctx, cfg.Guest.Kernel, paths)
	return err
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
