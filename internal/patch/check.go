package patch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"longtail/internal/aim"
	"longtail/internal/campaign"
	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/guests"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
	"longtail/internal/repro"
)

// Options says which change to check.
type Options struct {
	// Change is the path of a diff, "-" for standard input, or a git range.
	Change string
	// Build says how to build both kernels. If cfg.Guest has a kernel, its tree and config are taken.
	Build kernel.Options
	// Focus names more code to aim at.
	Focus []string
}

// Long enough for shallow bugs, and short enough for a CI job.
const usualDuration = 10 * time.Minute

// The report's files in the workdir.
const (
	JSONFile     = "patch.json"
	MarkdownFile = "patch.md"
	JUnitFile    = "patch.junit.xml"
	SARIFFile    = "patch.sarif"
)

// errNoCode ends a check whose patch has nothing to fuzz.
var errNoCode = errors.New("the patch leaves no code to test")

// check is a patch, the means to build both of its kernels, and what is known of it so far.
type check struct {
	*Report
	patch *Patch
	run   *campaign.Campaign
	cfg   campaign.Config
	open  func() (*kernel.Workspace, error)
	// told holds the places that have been named as not built.
	told map[string]bool
}

// Check builds the kernel with a change, fuzzes the changed lines, and tries each crash without the change.
// The report is saved in the workdir too. A check that is cut short proves nothing, and gives an error.
func Check(ctx context.Context, run *campaign.Campaign, cfg campaign.Config, opts Options) (*Report, error) {
	// An earlier run's report must not be taken for this one's.
	for _, name := range []string{JSONFile, MarkdownFile, JUnitFile, SARIFFile} {
		if err := disk.Remove(filepath.Join(run.Workdir(), name)); err != nil {
			return nil, err
		}
	}
	c := &check{run: run, cfg: cfg, told: map[string]bool{}}
	err := c.build(ctx, opts)
	if err == nil {
		err = c.fuzz(ctx, opts.Focus)
	}
	if err != nil && !errors.Is(err, errNoCode) {
		return nil, err
	}
	text, _ := json.MarshalIndent(c.Report, "", "  ")
	return c.Report, errors.Join(
		disk.WriteFile(filepath.Join(run.Workdir(), JSONFile), append(text, '\n')),
		disk.WriteFile(filepath.Join(run.Workdir(), MarkdownFile), []byte(c.Markdown())),
		disk.WriteFile(filepath.Join(run.Workdir(), JUnitFile), c.JUnit()),
		disk.WriteFile(filepath.Join(run.Workdir(), SARIFFile), c.SARIF()),
	)
}

// base settles the tree and the config to build with.
func base(guest guests.Config, opts kernel.Options) (_ kernel.Options, config kernel.Config, err error) {
	opts.Source = guest.Source
	if guest.Kernel != "" {
		image, _ := kernel.FindImage(guest.Kernel)
		built, unknown := kernel.BuildOf(image)
		if unknown == nil {
			opts.Source = cmp.Or(opts.Source, built.Source)
		} else if opts.Source == "" && !kernel.IsTree(".") {
			return opts, nil, diag.Usagef("the source of %s is not known; name it with --kernel-source", image)
		}
		config, err = kernel.ReadConfig(image)
	}
	if opts.Source == "" && kernel.IsTree(".") {
		opts.Source = "."
	}
	return opts, config, err
}

// Read returns a change to a tree; see Options.Change.
func Read(ctx context.Context, tree, change string) (*Patch, error) {
	if err := hostdeps.Require("reading a patch", hostdeps.Git); err != nil {
		return nil, err
	}
	if _, err := os.Stat(change); change != "-" && err != nil {
		return FromRange(ctx, tree, change)
	}
	text, err := readSeries(ctx, change)
	if err != nil {
		return nil, err
	}
	return FromDiff(ctx, tree, change, text)
}

func (c *check) build(ctx context.Context, opts Options) error {
	guest := &c.cfg.Guest
	build, extra, err := base(*guest, opts.Build)
	if err != nil {
		return err
	}
	c.open = func() (*kernel.Workspace, error) { return kernel.OpenWorkspace(ctx, build, extra) }
	workspace, err := c.open()
	if err != nil {
		return err
	}
	defer workspace.Close()
	c.patch, err = Read(ctx, workspace.Tree, opts.Change)
	if err != nil {
		return err
	}
	config, err := workspace.Prepare(ctx, c.patch.After)
	if err != nil {
		return err
	}
	c.Report = NewReport(c.patch, kernel.Gates{Source: workspace.Source(), Config: config, Arch: guest.Arch})
	if err := c.checkBuilt(); err != nil {
		return err
	}
	guest.Vmlinux = ""
	guest.Source = ""
	guest.Kernel, err = workspace.Build(ctx, filepath.Join(c.run.Workdir(), "kernels", "patched"))
	guest.Setup = guest.Setup.With("kernel", guest.Kernel)
	*guest = guest.WithDefaults()
	return err
}

// checkBuilt names the changed code that is not built, and fails if that is all of it.
func (c *check) checkBuilt() error {
	for _, run := range c.Runs(NotBuilt) {
		if !c.told[run.Place()] {
			c.told[run.Place()] = true
			c.cfg.Log.Warn("changed code is not built", "lines", run.Place(), "reason", run.Lines[0].Reason)
		}
	}
	if c.Counts[NotBuilt] == len(c.Lines) {
		return errNoCode
	}
	return nil
}

func (c *check) fuzz(ctx context.Context, focus []string) error {
	cfg := &c.cfg
	if cfg.Duration == 0 && cfg.MaxExecs == 0 {
		cfg.Duration = usualDuration
	}
	// Only this run's crashes are judged, so only its own coverage may vouch for the patch.
	cfg.OwnBlocks = true
	cfg.FinishRepro = true
	err := cfg.TakeAim(focus, func(code *codemap.Map) ([]aim.Target, error) {
		targets := c.Locate(c.patch, code)
		return targets, c.checkBuilt()
	})
	if err != nil {
		return err
	}
	if err := c.run.Run(ctx, *cfg); err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	reports := c.judgeCrashes(ctx)
	c.blame(ctx)
	if cfg.Aim != nil {
		c.Judge(report.New(cfg.Aim.Code, c.run.Fuzzer().Blocks().Values()), reports)
	}
	return ctx.Err()
}

// judgeCrashes returns their reports.
func (c *check) judgeCrashes(ctx context.Context) (reports []string) {
	var unpatched *guests.Runner
	// The unpatched kernel is built and booted only if a crash needs it.
	boot := sync.OnceValues(func() (_ repro.Guests, err error) {
		c.cfg.Log.Info("trying the crashes on the unpatched kernel")
		unpatched, err = c.boot(ctx, c.patch.Before, "unpatched")
		return unpatched, err
	})
	for _, title := range c.run.Titles() {
		// A crash that could not be saved has no directory, and counts all the same.
		saved, _ := c.run.Crashes().Get(crash.ID(title))
		saved.Title = cmp.Or(saved.Title, title)
		text := c.run.Report(title)
		reports = append(reports, text)
		// One that is stored under an older title can be listed under both.
		if !slices.ContainsFunc(c.Crashes, func(listed Crash) bool { return listed.Title == saved.Title }) {
			c.AddCrash(ctx, c.cfg.Target, saved, text, boot)
		}
	}
	if unpatched != nil {
		unpatched.Close()
	}
	return reports
}

// boot builds a variation of the tree, under a name in the workdir, and starts a guest of it.
func (c *check) boot(ctx context.Context, overlay kernel.Overlay, name string) (*guests.Runner, error) {
	workspace, err := c.open()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	guest := c.cfg.Guest
	guest.Kernel = workspace.Plain(overlay)
	if guest.Kernel == "" {
		if _, err := workspace.Prepare(ctx, overlay); err != nil {
			return nil, err
		}
		guest.Kernel, err = workspace.Build(ctx, filepath.Join(c.run.Workdir(), "kernels", name))
		if err != nil {
			return nil, err
		}
	}
	return guests.NewRunner(ctx, guest, c.cfg.Log)
}
