// Package kernel builds guest kernels and says what a given one is fit for.
package kernel

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	recipe
	// mirror, if set, is the tree that make is given in the place of Source.
	mirror string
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
	built, err := locate(opts)
	if err != nil {
		return nil, err
	}
	// The user's own tree may have changed since; only make can tell.
	if !exists(built.Image) || opts.Source != "" {
		if err := built.build(ctx, opts); err != nil {
			return nil, err
		}
	}
	got, err := readConfigFile(built.Config)
	built.Problems = Check(got)
	built.Unmet = built.asked.unmetBy(got)
	return built, err
}

// Cached returns a kernel if it has been built, and otherwise nil.
func Cached(opts Options) *Built {
	if built, err := locate(opts); err == nil && exists(built.Image) {
		return built
	}
	return nil
}

// locate says where in the cache a kernel belongs.
func locate(opts Options) (*Built, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	return cachePlace(opts)
}

func cachePlace(opts Options) (*Built, error) {
	source, err := locateSource(opts.Source)
	if err != nil {
		return nil, err
	}
	recipe, err := opts.recipe(nil)
	if err != nil {
		return nil, err
	}
	// With and without the planted driver, the kernel shares all its other objects.
	root, err := hostdeps.CacheDir(filepath.Join("kernels", recipe.digest(source)))
	out := filepath.Join(root, "default")
	if opts.PlantedBugs {
		out = filepath.Join(root, plantedPrefix+digest(plantedDriver))
	}
	b := &Built{Source: source, Objects: filepath.Join(root, "objects"), arch: opts.arch(), recipe: recipe}
	// A mirror stays in use once the tree is clean again, since all objects know their source by its path.
	if mirror := filepath.Join(root, sourceLink); isBuiltInPlace(source) || exists(mirror) {
		b.mirror = mirror
	}
	b.placeIn(out)
	return b, err
}

func (b *Built) placeIn(out string) {
	b.Image = filepath.Join(out, filepath.Base(ports[b.arch].image))
	b.Vmlinux = filepath.Join(out, "vmlinux")
	b.Config = filepath.Join(out, ".config")
}

// CheckHost says what building a kernel for an architecture lacks on this machine.
func CheckHost(arch string) error {
	return hostdeps.Require("building a kernel", append(slices.Clone(buildDeps), hostdeps.ToolchainFor(arch).GCC)...)
}

func (b *Built) build(ctx context.Context, opts Options) error {
	if err := CheckHost(b.arch); err != nil {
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
	if b.mirror != "" {
		opts.Progress(Progress{Step: "linking the tree's source files, since it has been built in place"})
		if _, err := mirror(ctx, b.Source, b.mirror, nil); err != nil {
			return err
		}
	}
	if err := b.startFromNearest(ctx, opts.Progress); err != nil {
		return err
	}
	// The user's tree may have gained or lost options.
	if err := b.configure(ctx, opts.Source != "", opts.Progress); err != nil {
		return err
	}
	var args []string
	if opts.PlantedBugs {
		dir, err := b.writePlantedDriver()
		if err != nil {
			return err
		}
		// The top Kbuild file links the directories of this variable, which x86 and arm64 leave empty.
		args = append(args, "ARCH_CORE="+dir)
	}
	if err := b.compile(ctx, opts, args); err != nil {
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

// writePlantedDriver puts the driver outside the source tree, which is never written to. Kbuild
// reads a directory's path from both trees, so the one returned climbs to the root first.
func (b *Built) writePlantedDriver() (string, error) {
	dir := filepath.Join(filepath.Dir(b.Objects), plantedDir)
	climb := strings.Repeat("../", max(strings.Count(b.makeSource(), "/"), strings.Count(b.Objects, "/"))+4)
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
	if err := b.publishModules(); err != nil {
		return fmt.Errorf("saving the kernel's modules: %w", err)
	}
	if link := filepath.Join(filepath.Dir(b.Image), sourceLink); b.mirror != "" && !exists(link) {
		if err := os.Symlink(b.Source, link); err != nil {
			return err
		}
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

// publishModules keeps them with their kernel, since the next build may replace those among the objects.
func (b *Built) publishModules() error {
	out := filepath.Dir(b.Image)
	if err := errors.Join(os.RemoveAll(filepath.Join(out, modulesDir)), disk.Remove(filepath.Join(out, modulesOrder))); err != nil {
		return err
	}
	var order strings.Builder
	for _, path := range modulesIn(b.Objects) {
		name, _ := filepath.Rel(b.Objects, path)
		name = filepath.Join(modulesDir, name)
		info, err := os.Stat(path)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Join(out, name)), 0o755)
		}
		if err == nil {
			err = copyFile(path, filepath.Join(out, name), info, nil)
		}
		if err != nil {
			return err
		}
		order.WriteString(name + "\n")
	}
	if order.Len() == 0 {
		return nil
	}
	return disk.WriteFile(filepath.Join(out, modulesOrder), []byte(order.String()))
}
