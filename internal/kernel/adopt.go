package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
)

// mostOptionsApart bounds the options by which a build may differ from one that it starts from. With more,
// nearly all is compiled again.
const mostOptionsApart = 20

// startFromNearest gives a new build the objects of the most similar one of the same tree in the cache.
func (b *Built) startFromNearest(ctx context.Context, report func(Progress)) error {
	if exists(b.Objects) {
		return nil
	}
	cache, err := hostdeps.CacheDir("kernels")
	if err != nil {
		return err
	}
	var nearest *Built
	least := mostOptionsApart + 1
	finished, _ := filepath.Glob(filepath.Join(cache, "*", "*", "vmlinux"))
	for _, vmlinux := range finished {
		if filepath.Base(filepath.Dir(vmlinux)) == objectsLink {
			continue
		}
		other, err := BuildOf(vmlinux)
		if err != nil || !isSameFile(other.Source, b.Source) {
			continue
		}
		if apart := b.optionsApart(other); apart < least {
			nearest, least = other, apart
		}
	}
	if nearest == nil {
		return nil
	}
	report(Progress{Step: "copying the objects of a similar kernel"})
	return b.adoptObjects(ctx, nearest, report)
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// optionsApart compares what two builds ask for. Another toolchain or sanitizer changes every object.
func (b *Built) optionsApart(other *Built) (apart int) {
	theirs, err := readConfigFile(filepath.Join(other.Objects, wantedFile))
	if err != nil || theirs["LLVM"] != b.described()["LLVM"] || theirs.Sanitizer() != b.wanted.Sanitizer() {
		return math.MaxInt
	}
	ours := b.described()
	differing := slices.Concat(ours.unmetBy(theirs), theirs.unmetBy(ours))
	return len(differing)
}

// wantedFile, among the objects, holds what described gives.
const wantedFile = ".wanted"

func (b *Built) described() Config {
	config := maps.Clone(b.wanted)
	config["LLVM"] = strconv.Quote(fmt.Sprint(b.llvm, " ", b.arch, " ", b.isWhole))
	return config
}

// adoptObjects starts from another build. Kbuild notes each command with the paths of both
// trees, and would repeat all if those were not changed.
func (b *Built) adoptObjects(ctx context.Context, base *Built, report func(Progress)) error {
	unlock, err := lock(ctx, base.Objects, report)
	if err != nil {
		return err
	}
	defer unlock()
	partial := b.Objects + ".partial"
	paths := strings.NewReplacer(base.makeSource(), b.makeSource(), base.Objects, b.Objects)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	err = fs.WalkDir(os.DirFS(base.Objects), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(base.Objects, name), filepath.Join(partial, name)
		err = errors.Join(err, ctx.Err())
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case entry.IsDir():
			return os.Mkdir(to, 0o755)
		case err != nil || !entry.Type().IsRegular() || name == configuredMark || strings.HasPrefix(name, "vmlinux") ||
			strings.HasPrefix(name, ".tmp_"):
			return err
		case name == "Makefile" || strings.HasSuffix(name, ".cmd") || strings.HasSuffix(name, ".d"):
			return copyFile(from, to, info, paths)
		}
		return copyFile(from, to, info, nil)
	})
	if err != nil {
		return fmt.Errorf("copying %s: %w", base.Objects, err)
	}
	return os.Rename(partial, b.Objects)
}
