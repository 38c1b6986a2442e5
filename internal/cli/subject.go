package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/module"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
)

// subjectFlags holds the flags of the commands that take a crash or a reproducer.
type subjectFlags struct {
	fuzzFlags
	title string
}

func (f *subjectFlags) addFlags(flags *pflag.FlagSet) {
	f.addReproFlags(flags)
	addWorkdirFlag(flags, &f.workdir)
	flags.StringVar(&f.configPath, "config", "", "a `file` of syz-manager or syzkaller-rust; flags override it")
	flags.StringVar(&f.title, "title", "", "the `title` of the crash that someone else's reproducer is for")
	flags.StringVar(&f.aim.module, "module", "", "build and load the driver in this `directory`, in the place of the crash's")
}

func (a *app) findSubject(
	ctx context.Context, f *subjectFlags, flags *pflag.FlagSet, name string,
) (*judge.Subject, error) {
	if err := f.settle(a, flags); err != nil {
		return nil, err
	}
	s, err := judge.Find(ctx, name, f.workdir)
	if err == nil {
		s.Title = cmp.Or(strings.TrimSpace(f.title), s.Title)
		f.aim.build.Config = s.Folder.Config
	}
	return s, err
}

// openSubject returns a subject with its programs, and the guests to run it in.
func (a *app) openSubject(
	ctx context.Context, f *subjectFlags, flags *pflag.FlagSet, name string,
) (s *judge.Subject, guest guests.Config, err error) {
	s, err = a.findSubject(ctx, f, flags, name)
	if err == nil {
		err = a.adoptSubject(f, flags, s, s.IsReproducer())
	}
	if err == nil {
		guest, err = a.guestFor(ctx, f)
	}
	return s, guest, err
}

// guestFor builds what the flags leave to be built: the kernel of a folder's config, and the driver.
func (a *app) guestFor(ctx context.Context, f *subjectFlags) (guests.Config, error) {
	if g := &f.guest; g.Kernel == "" && f.aim.build.Config != "" {
		if g.Source == "" {
			return guests.Config{}, errors.New(
				"the folder has a config and no kernel; add its image, or name a tree to build with --kernel-source")
		}
		opts := kernel.Options{Arch: g.Arch, Source: g.Source, Config: f.aim.build.Config, Leaks: g.Leaks}
		built, err := a.buildKernel(ctx, opts)
		if err != nil {
			return guests.Config{}, err
		}
		g.Kernel = built.Image
		g.Setup = g.Setup.With("kernel", g.Kernel)
	}
	guest, err := f.guest.resolve(ctx, a)
	if err == nil && f.aim.module != "" {
		_, err = module.Load(ctx, &guest, f.aim.module, filepath.Join(f.workdir, module.CheckedDir), a.log)
	}
	return guest, err
}

// adoptSubject sets the flags that the user has left open as the subject's header and its crash say, and
// then reads its programs.
func (a *app) adoptSubject(f *subjectFlags, flags *pflag.FlagSet, s *judge.Subject, isCheck bool) (err error) {
	if err := s.ReadSetup(); err != nil {
		return err
	}
	setup := s.Setup
	if isCheck && setup["cpus"] == "" {
		// An older header does not say how many CPUs it needs, and two do for most.
		setup = setup.With("cpus", "2")
	}
	if f.aim.module != "" {
		setup = module.WithoutDriver(setup)
	}
	if err := f.adoptSetup(flags, setup); err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(s.Name, s.Saved.Dir), err)
	}
	a.warnUnhonoured(s.Known)
	if err := f.check(); err != nil {
		return err
	}
	f.guest.Setup = f.setup()
	f.Target, err = a.loadTarget(f.spec)
	if err != nil {
		return err
	}
	return s.ReadPrograms(f.Target)
}

func (a *app) warnUnhonoured(r repro.Reproducer) {
	if len(r.Unhonoured) > 0 {
		a.log.Warn("these options of the reproducer have no effect, so it may not crash", "options", r.Unhonoured)
	}
}
