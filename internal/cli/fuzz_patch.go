package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
	"longtail/internal/patch"
	"longtail/internal/repro"
)

const (
	patchDuration = 10 * time.Minute
	// These let CI tell a bad patch from one that was not tested, and both from a run that has failed.
	exitPatchCrashes  = 3
	exitPatchUntested = 4
)

// errNoCode ends a run whose patch has nothing to fuzz.
var errNoCode = errors.New("the patch leaves no code to test")

// patchRun is a patch, the means to build both of its kernels, and what is known of it so far.
type patchRun struct {
	*patch.Report
	patch *patch.Patch
	open  func() (*kernel.Workspace, error)
	// told holds the places that have been named as not built.
	told map[string]bool
}

// patchBase settles the tree and the config to build with: those of --kernel, if it is given.
func (f *fuzzFlags) patchBase() (opts kernel.Options, config kernel.Config, err error) {
	opts = f.aim.build
	if opts.Source = f.guest.Source; f.guest.Kernel != "" {
		image, _ := kernel.FindImage(f.guest.Kernel)
		built, unknown := kernel.BuildOf(image)
		if unknown == nil {
			opts.Source = cmp.Or(opts.Source, built.Source)
		} else if opts.Source == "" && !kernel.IsTree(".") {
			return opts, nil, usagef("the source of %s is not known; name it with --kernel-source", image)
		}
		config, err = kernel.ReadConfig(image)
	}
	if opts.Source == "" && kernel.IsTree(".") {
		opts.Source = "."
	}
	return opts, config, err
}

func readPatch(ctx context.Context, tree, name string) (*patch.Patch, error) {
	if err := hostdeps.Require("reading a patch", hostdeps.Dep{Name: "git", Package: "git"}); err != nil {
		return nil, err
	}
	if name != "-" && !exists(name) {
		return patch.FromRange(ctx, tree, name)
	}
	text, err := readInput(name, patch.MaxSize)
	if err != nil {
		return nil, err
	}
	return patch.FromDiff(ctx, tree, name, text)
}

func (a *app) buildPatched(ctx context.Context, f *fuzzFlags) error {
	if f.Duration == 0 && f.MaxExecs == 0 {
		f.Duration = patchDuration
	}
	// An earlier run's report must not be taken for this one's.
	for _, name := range []string{"patch.json", "patch.md"} {
		if err := disk.Remove(filepath.Join(f.workdir, name)); err != nil {
			return err
		}
	}
	opts, extra, err := f.patchBase()
	if err != nil {
		return err
	}
	opts.Progress = a.logBuild()
	p := &patchRun{told: map[string]bool{}, open: func() (*kernel.Workspace, error) { return kernel.OpenWorkspace(ctx, opts, extra) }}
	workspace, err := p.open()
	if err != nil {
		return err
	}
	defer workspace.Close()
	if p.patch, err = readPatch(ctx, workspace.Tree, f.aim.patch); err != nil {
		return err
	}
	config, err := workspace.Prepare(ctx, p.patch.After)
	if err != nil {
		return err
	}
	p.Report = patch.NewReport(p.patch, patch.Gates{Source: workspace.Source(), Config: config, Arch: f.guest.Arch})
	// Only this run's crashes are judged, so only its own coverage may vouch for the patch.
	f.aim.patched, f.OwnBlocks = p, true
	if err := p.checkBuilt(a); err != nil {
		return err
	}
	f.guest.Vmlinux, f.guest.Source = "", ""
	f.guest.Kernel, err = workspace.Build(ctx, filepath.Join(f.workdir, "kernels", "patched"))
	return err
}

// checkBuilt names the changed code that is not built, and fails if that is all of it.
func (p *patchRun) checkBuilt(a *app) error {
	for _, run := range p.Runs(patch.NotBuilt) {
		if !p.told[run.Place()] {
			p.told[run.Place()] = true
			a.log.Warn("changed code is not built", "lines", run.Place(), "reason", run.Lines[0].Reason)
		}
	}
	if p.Counts[patch.NotBuilt] == len(p.Lines) {
		return errNoCode
	}
	return nil
}

// judgePatch fills in the report from a run that has ended.
func (a *app) judgePatch(ctx context.Context, f *fuzzFlags, run *campaign.Campaign) {
	p, store := f.aim.patched, crash.NewStore(f.workdir)
	var unpatched *campaign.Runner
	// The unpatched kernel is built and booted only if a crash needs it.
	boot := sync.OnceValues(func() (_ repro.Guests, err error) {
		unpatched, err = a.bootUnpatched(ctx, f)
		return unpatched, err
	})
	var reports []string
	for _, title := range run.Titles() {
		// A crash that could not be saved has no directory, and counts all the same.
		saved, _ := store.Get(crash.ID(title))
		saved.Title = cmp.Or(saved.Title, title)
		text := run.Report(title)
		reports = append(reports, text)
		// One that is stored under an older title can be listed under both.
		if !slices.ContainsFunc(p.Crashes, func(c patch.Crash) bool { return c.Title == saved.Title }) {
			p.AddCrash(ctx, f.Target, saved, text, boot)
		}
	}
	if unpatched != nil {
		unpatched.Close()
	}
	if f.Aim != nil {
		p.Judge(report.New(f.Aim.Code, run.Fuzzer().Blocks().Values()), reports)
	}
}

func (a *app) bootUnpatched(ctx context.Context, f *fuzzFlags) (*campaign.Runner, error) {
	a.log.Info("trying the crashes on the unpatched kernel")
	p, guest := f.aim.patched, f.Guest
	workspace, err := p.open()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	guest.Kernel = workspace.Plain(p.patch.Before)
	if guest.Kernel == "" {
		if _, err := workspace.Prepare(ctx, p.patch.Before); err != nil {
			return nil, err
		}
		guest.Kernel, err = workspace.Build(ctx, filepath.Join(f.workdir, "kernels", "unpatched"))
		if err != nil {
			return nil, err
		}
	}
	return campaign.NewRunner(ctx, guest, a.log)
}

// deliver saves the report, and returns the error that gives the run its exit status.
func (p *patchRun) deliver(workdir string) error {
	text, _ := json.MarshalIndent(p.Report, "", "  ")
	err := errors.Join(disk.WriteFile(filepath.Join(workdir, "patch.json"), append(text, '\n')),
		disk.WriteFile(filepath.Join(workdir, "patch.md"), []byte(p.Markdown())))
	switch {
	case err != nil:
		return err
	case p.Fails():
		return statusError{errReported, exitPatchCrashes}
	case len(p.Lines) > 0 && p.Counts[patch.NotBuilt] == len(p.Lines):
		return errors.New("none of the changed code is built; turn its options on with --fragment FILE, or try --profile wide")
	case p.Untested():
		return statusError{errReported, exitPatchUntested}
	}
	return nil
}

func (p *patchRun) print(w io.Writer, workdir string) {
	fmt.Fprintf(w, "\n%s\n", p.Headline())
	for _, c := range p.Crashes {
		fmt.Fprintf(w, "  %-12s %s (%s)\n", c.Verdict, c.Title, diag.Printable(c.Reason))
	}
	for _, run := range p.Runs(patch.Reached, patch.Unreached, patch.Untraced, patch.NotBuilt) {
		line := fmt.Sprintf("  %-12s %s", run.Lines[0].State, run.Place())
		if reason := run.Lines[0].Reason; reason != "" {
			line += " (" + reason + ")"
		}
		fmt.Fprintln(w, diag.Printable(line))
	}
	fmt.Fprintf(w, "The report is in %s and patch.json.\n", filepath.Join(workdir, "patch.md"))
}
