package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/hostdeps"
)

// Names beside a patched kernel's image.
const (
	// changedDir holds the files that differ from those of the tree that sourceLink leads to.
	changedDir  = "changed"
	sourceLink  = "source"
	objectsLink = "objects"
)

// Overlay gives the text of some files of a tree, or nil for one that is absent.
type Overlay map[string][]byte

// Workspace builds variations of one source tree, each at the cost of what differs from the last.
type Workspace struct {
	// Tree is never written to.
	Tree string

	opts   Options
	wanted Config
	// built has a mirror of the tree for its source. Base is the plain kernel, if it is in the cache.
	built, base *Built
	overlay     Overlay
	unlock      func()
}

// OpenWorkspace waits for a tree's workspace, and claims it. Extra goes between the profile and the fragments.
func OpenWorkspace(ctx context.Context, opts Options, extra Config) (_ *Workspace, err error) {
	w := &Workspace{
		Tree: opts.Source, opts: opts,
		base: cmp.Or(Cached(opts), Cached(Options{Arch: opts.Arch, Profile: opts.Profile, Source: opts.Source})),
	}
	fragments, err := readFragments(opts.Fragments)
	err = errors.Join(err, opts.Check(),
		hostdeps.Require("building a kernel", append(buildDeps, hostdeps.ToolchainFor(opts.arch()).GCC)...))
	if err != nil {
		return nil, err
	}
	w.wanted = opts.config(extra.String() + fragments.String())
	if w.Tree == "" {
		w.Tree, err = locateSource("")
		if err == nil {
			err = unpack(ctx, w.Tree, opts.Progress)
		}
	} else if w.Tree, err = filepath.Abs(w.Tree); !IsTree(w.Tree) {
		err = fmt.Errorf("%s is not the top of a Linux source tree", opts.Source)
	}
	if err != nil {
		return nil, err
	}
	root, err := hostdeps.CacheDir(filepath.Join("patched", digest(w.Tree, w.wanted.String())))
	if err != nil {
		return nil, err
	}
	w.built = &Built{Source: filepath.Join(root, "source"), Objects: filepath.Join(root, "objects"), arch: opts.arch()}
	w.unlock, err = lock(ctx, root, opts.Progress)
	return w, err
}

// Close lets others use the workspace.
func (w *Workspace) Close() { w.unlock() }

// Source returns the tree as the last Prepare has left it.
func (w *Workspace) Source() fs.FS { return os.DirFS(w.built.Source) }

// Prepare lays files over the tree, and returns the configuration that they will be built with.
func (w *Workspace) Prepare(ctx context.Context, overlay Overlay) (Config, error) {
	w.overlay = overlay
	rewritten, err := mirror(ctx, w.Tree, w.built.Source, overlay)
	if err == nil && w.base != nil && !exists(w.built.Objects) {
		err = w.adoptObjects(ctx)
	}
	if err != nil {
		return nil, err
	}
	// Options may have come or gone, in the overlay or in the user's tree.
	if w.opts.Source != "" ||
		slices.ContainsFunc(rewritten, func(name string) bool { return strings.Contains(name, "Kconfig") }) {
		_ = os.Remove(filepath.Join(w.built.Objects, configuredMark))
	}
	if err := w.built.configure(ctx, w.wanted, w.opts.Progress); err != nil {
		return nil, err
	}
	return readConfigFile(filepath.Join(w.built.Objects, ".config"))
}

// adoptObjects starts from the plain kernel's build. Kbuild notes each command with the paths of both
// trees, and would repeat all if those were not changed.
func (w *Workspace) adoptObjects(ctx context.Context) error {
	w.opts.Progress(Progress{Step: "copying the objects of the unpatched kernel"})
	unlock, err := lock(ctx, w.base.Objects, w.opts.Progress)
	if err != nil {
		return err
	}
	defer unlock()
	partial, paths := w.built.Objects+".partial",
		strings.NewReplacer(w.base.Source, w.built.Source, w.base.Objects, w.built.Objects)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	err = fs.WalkDir(os.DirFS(w.base.Objects), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(w.base.Objects, name), filepath.Join(partial, name)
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
		return fmt.Errorf("copying %s: %w", w.base.Objects, err)
	}
	return os.Rename(partial, w.built.Objects)
}

// Plain returns the image of a kernel in the cache, if an overlay would give just that, or else "".
func (w *Workspace) Plain(overlay Overlay) string {
	if len(overlay) == 0 && w.opts.Source == "" && w.base != nil && maps.Equal(w.wanted, w.opts.config("")) {
		return w.base.Image
	}
	return ""
}

// Build compiles what Prepare has laid out, puts the kernel in a directory of its own, and returns its image.
func (w *Workspace) Build(ctx context.Context, out string) (image string, err error) {
	b := *w.built
	b.Image = filepath.Join(out, filepath.Base(ports[b.arch].image))
	b.Vmlinux = filepath.Join(out, "vmlinux")
	b.Config = filepath.Join(out, ".config")
	if err := b.compile(ctx, w.opts.Progress, w.opts.profile().objects, []string{filepath.Base(b.Image)}); err != nil {
		return "", err
	}
	err = errors.Join(os.RemoveAll(out), os.MkdirAll(out, 0o755), os.Symlink(w.Tree, filepath.Join(out, sourceLink)),
		os.Symlink(b.Objects, filepath.Join(out, objectsLink)))
	for name, text := range w.overlay {
		if path := filepath.Join(out, changedDir, name); text != nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644))
		}
	}
	return b.Image, errors.Join(err, b.publish())
}
