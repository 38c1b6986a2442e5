package kernel

import (
	"context"
	"errors"
	"io/fs"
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

	opts Options
	// built has a mirror of the tree for its source.
	built   *Built
	overlay Overlay
	unlock  func()
}

// OpenWorkspace waits for a tree's workspace, and claims it. Own, if set, is the config to start from.
func OpenWorkspace(ctx context.Context, opts Options, own Config) (_ *Workspace, err error) {
	w := &Workspace{opts: opts}
	if err := errors.Join(opts.Check(), CheckHost(opts.arch())); err != nil {
		return nil, err
	}
	recipe, err := opts.recipe(own)
	if err == nil {
		w.Tree, err = locateSource(opts.Source)
	}
	if err == nil && opts.Source == "" {
		err = unpack(ctx, w.Tree, opts.Progress)
	}
	if err != nil {
		return nil, err
	}
	root, err := hostdeps.CacheDir(filepath.Join("patched", recipe.digest(w.Tree)))
	if err != nil {
		return nil, err
	}
	w.built = &Built{
		Source: w.Tree, mirror: filepath.Join(root, sourceLink), Objects: filepath.Join(root, objectsLink),
		arch: opts.arch(), recipe: recipe,
	}
	w.unlock, err = lock(ctx, root, opts.Progress)
	return w, err
}

// Close lets others use the workspace.
func (w *Workspace) Close() { w.unlock() }

// Source returns the tree as the last Prepare has left it.
func (w *Workspace) Source() fs.FS { return os.DirFS(w.built.mirror) }

// Prepare lays files over the tree, and returns the configuration that they will be built with.
func (w *Workspace) Prepare(ctx context.Context, overlay Overlay) (Config, error) {
	w.overlay = overlay
	rewritten, err := mirror(ctx, w.Tree, w.built.mirror, overlay)
	if err == nil {
		err = w.built.startFromNearest(ctx, w.opts.Progress)
	}
	if err != nil {
		return nil, err
	}
	// Options may have come or gone, in the overlay or in the user's tree.
	isKconfig := func(name string) bool { return strings.Contains(name, "Kconfig") }
	again := w.opts.Source != "" || slices.ContainsFunc(rewritten, isKconfig)
	if err := w.built.configure(ctx, again, w.opts.Progress); err != nil {
		return nil, err
	}
	return readConfigFile(filepath.Join(w.built.Objects, ".config"))
}

// Plain returns the image of a kernel in the cache, if an overlay would give just that, or else "".
func (w *Workspace) Plain(overlay Overlay) string {
	plain := Cached(w.opts)
	if len(overlay) == 0 && w.opts.Source == "" && plain != nil && plain.digest("") == w.built.digest("") {
		return plain.Image
	}
	return ""
}

// Build compiles what Prepare has laid out, puts the kernel in a directory of its own, and returns its image.
func (w *Workspace) Build(ctx context.Context, out string) (image string, err error) {
	b := *w.built
	b.placeIn(out)
	if err := b.compile(ctx, w.opts, nil); err != nil {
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
