// Package kernel builds guest kernels and says what a given one is fit for.
package kernel

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"longtail/internal/disk"
	"longtail/internal/hostdeps"
)

//go:embed assets/planted.c
var plantedDriver string

var buildDeps = []hostdeps.Dep{
	{Name: "make", Package: "make"}, {Name: "gcc", Package: "gcc"}, {Name: "flex", Package: "flex"},
	{Name: "bison", Package: "bison"}, {Name: "bc", Package: "bc"}, {Name: "lz4", Package: "lz4"},
	{Name: "xz", Package: "xz-utils"}, {Name: "perl", Package: "perl"},
	{Name: "/usr/include/gelf.h", Package: "libelf-dev"},
}

// Options says which kernel to build. The zero value is the default kernel.
type Options struct {
	// Arch is amd64 or arm64, and Profile is default or wide. Either may be "" for the first.
	Arch, Profile string
	// Source is a kernel tree to use in place of the distribution's package.
	Source string
	// Fragments names files of CONFIG_ lines, applied in order after the default ones.
	Fragments []string
	// PlantedBugs links in a driver with deliberate bugs.
	PlantedBugs bool
	// Progress, if set, is told of each step.
	Progress func(Progress)
}

// Progress is one step of a build. Total, an estimate, is 0 except while objects are compiled.
type Progress struct {
	Step        string
	Done, Total int
}

// Built is a kernel in the cache.
type Built struct {
	Image   string `json:"image"`
	Vmlinux string `json:"vmlinux"`
	Config  string `json:"config"`
	// Source and Objects are the trees that the kernel was built from and in.
	Source  string `json:"source"`
	Objects string `json:"objects"`
	// Unmet lists the fragments' options that the kernel's own rules overrode.
	Unmet []string `json:"unmet,omitempty"`
	// Problems lists what the kernel lacks for fuzzing, whatever the cause.
	Problems []Problem `json:"problems,omitempty"`

	arch string
	// log is where make's output goes, if not beside the objects.
	log string
}

const (
	// configuredMark is a file among the objects, and shows too that they are longtail's own.
	configuredMark = ".configured"
	plantedPrefix  = "planted-"
	plantedDir     = "driver"
)

// Build returns a kernel from the cache, and builds whatever part of it is missing. An interrupted
// build carries on from where it stopped.
func Build(ctx context.Context, opts Options) (*Built, error) {
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}
	extra, err := readFragments(opts.Fragments)
	if err != nil {
		return nil, err
	}
	built, wanted, err := locate(opts, extra)
	if err != nil {
		return nil, err
	}
	// The user's own tree may have changed since; only make can tell.
	if !exists(built.Image) || opts.Source != "" {
		if err := built.build(ctx, opts, wanted); err != nil {
			return nil, err
		}
	}
	got, err := readConfigFile(built.Config)
	built.Problems = Check(got)
	built.Unmet = extra.unmetBy(got)
	return built, err
}

// Cached returns a kernel if it has been built, and otherwise nil.
func Cached(opts Options) *Built {
	extra, unread := readFragments(opts.Fragments)
	if built, _, err := locate(opts, extra); err == nil && unread == nil && exists(built.Image) {
		return built
	}
	return nil
}

// locate says where in the cache a kernel belongs, and which options it asks for.
func locate(opts Options, extra Config) (*Built, Config, error) {
	if err := opts.Check(); err != nil {
		return nil, nil, err
	}
	return cachePlace(opts, extra)
}

func cachePlace(opts Options, extra Config) (*Built, Config, error) {
	source, err := locateSource(opts.Source)
	if err != nil {
		return nil, nil, err
	}
	port := ports[opts.arch()]
	// With and without the planted driver, the kernel shares all its other objects.
	wanted := opts.config(extra.String())
	root, err := hostdeps.CacheDir(filepath.Join("kernels", digest(source, wanted.String())))
	out := filepath.Join(root, "default")
	if opts.PlantedBugs {
		out = filepath.Join(root, plantedPrefix+digest(plantedDriver))
	}
	return &Built{
		Image: filepath.Join(out, filepath.Base(port.image)), Vmlinux: filepath.Join(out, "vmlinux"),
		Config: filepath.Join(out, ".config"),
		Source: source, Objects: filepath.Join(root, "objects"), arch: opts.arch(),
	}, wanted, err
}

func (b *Built) build(ctx context.Context, opts Options, config Config) error {
	if err := hostdeps.Require("building a kernel",
		append(buildDeps, hostdeps.ToolchainFor(b.arch).GCC)...); err != nil {
		return err
	}
	if opts.Source == "" {
		if err := unpack(ctx, b.Source, opts.Progress); err != nil {
			return err
		}
	}
	unlock, err := lock(ctx, b.Objects, opts.Progress)
	if err != nil {
		return err
	}
	defer unlock()
	if err := b.configure(ctx, config, opts.Progress); err != nil {
		return err
	}
	args := []string{filepath.Base(b.Image)}
	if opts.PlantedBugs {
		dir, err := b.writePlantedDriver()
		if err != nil {
			return err
		}
		// The top Kbuild file links the directories of this variable, which x86 and arm64 leave empty.
		args = append(args, "ARCH_CORE="+dir)
	}
	if err := b.compile(ctx, opts.Progress, opts.profile().objects, args); err != nil {
		return err
	}
	return b.publish()
}

func lock(ctx context.Context, path string, report func(Progress)) (unlock func(), err error) {
	file := flock.New(path + ".lock")
	locked, err := file.TryLock()
	if err == nil && !locked {
		report(Progress{Step: "waiting for another build of this kernel"})
		_, err = file.TryLockContext(ctx, time.Second)
	}
	return func() { _ = file.Unlock() }, err
}

// Before Linux 6.2, tinyconfig takes an allocator that has no KASAN and no fault injection.
const undoTiny = "CONFIG_SLUB=y\n# CONFIG_SLOB is not set\n"

func (b *Built) configure(ctx context.Context, config Config, report func(Progress)) error {
	path, done := filepath.Join(b.Objects, ".config"), filepath.Join(b.Objects, configuredMark)
	if mark, _ := os.ReadFile(done); string(mark) == undoTiny {
		return nil
	}
	report(Progress{Step: "configuring"})
	if err := os.MkdirAll(b.Objects, 0o755); err != nil {
		return err
	}
	if err := b.make(ctx, nil, "tinyconfig"); err != nil {
		return err
	}
	tiny, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, append(tiny, undoTiny+config.String()...), 0o644); err != nil {
		return err
	}
	if err := b.make(ctx, nil, "olddefconfig"); err != nil {
		return err
	}
	return os.WriteFile(done, []byte(undoTiny), 0o644)
}

// writePlantedDriver puts the driver outside the source tree, which is never written to. Kbuild
// reads a directory's path from both trees, so the one returned climbs to the root first.
func (b *Built) writePlantedDriver() (string, error) {
	dir := filepath.Join(filepath.Dir(b.Objects), plantedDir)
	climb := strings.Repeat("../", max(strings.Count(b.Source, "/"), strings.Count(b.Objects, "/"))+4)
	return climb + dir[1:] + "/", errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "planted.c"), []byte(plantedDriver), 0o644),
		os.WriteFile(filepath.Join(dir, "Kbuild"),
			[]byte("obj-y := planted.o\nccflags-y := -fmacro-prefix-map=$(src)/=\n"), 0o644),
	)
}

// publish copies the results out of the shared objects. The image goes last, and marks them whole.
func (b *Built) publish() error {
	if err := os.MkdirAll(filepath.Dir(b.Image), 0o755); err != nil {
		return err
	}
	for _, file := range [][2]string{{".config", b.Config}, {"vmlinux", b.Vmlinux}, {ports[b.arch].image, b.Image}} {
		data, err := os.ReadFile(filepath.Join(b.Objects, file[0]))
		if err == nil {
			err = disk.WriteFile(file[1], data)
		}
		if err != nil {
			return fmt.Errorf("saving the kernel: %w", err)
		}
	}
	return nil
}
