package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/git"
	"longtail/internal/hostdeps"

	"github.com/google/renameio/v2"
)

// mirror fills dir with links to a tree's files, but for those of the overlay, and names the files that it has
// rewritten. A file that has once been overlaid stays a copy: as a link it would look older than its object.
func mirror(ctx context.Context, tree, dir string, overlay Overlay) (rewritten []string, err error) {
	names, err := sourceFiles(ctx, tree)
	if err != nil {
		return nil, err
	}
	list, copies := dir+".copies", map[string]bool{}
	earlier, _ := os.ReadFile(list)
	for _, name := range slices.AppendSeq(splitAtNUL(earlier), maps.Keys(overlay)) {
		copies[name] = true
	}
	sorted := slices.Sorted(maps.Keys(copies))
	if err := renameio.WriteFile(list, []byte(strings.Join(sorted, "\x00")), 0o644); err != nil {
		return nil, err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, absent := os.Lstat(path); absent != nil && !copies[name] {
			if err := errors.Join(ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o755),
				os.Symlink(filepath.Join(tree, name), path)); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range sorted {
		text, overlaid := overlay[name]
		if !overlaid {
			text, _ = os.ReadFile(filepath.Join(tree, name))
		}
		changed, err := place(dir, name, text)
		if err != nil {
			return nil, err
		} else if changed {
			rewritten = append(rewritten, name)
		}
	}
	return rewritten, nil
}

// place makes a file hold a text or, given nil, removes it. It never writes through a link.
func place(dir, name string, text []byte) (changed bool, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	if old, _ := os.ReadFile(filepath.Join(dir, name)); bytes.Equal(old, text) && (old == nil) == (text == nil) {
		return false, nil
	}
	err = root.RemoveAll(name)
	if err == nil && text != nil {
		// Some of the files are scripts.
		err = errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, text, 0o755))
	}
	return true, err
}

func splitAtNUL(list []byte) []string {
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// isBuiltInPlace reports whether kbuild would refuse to build a tree elsewhere.
func isBuiltInPlace(tree string) bool {
	generated, _ := filepath.Glob(filepath.Join(tree, "arch/*/include/generated"))
	return exists(filepath.Join(tree, ".config")) || exists(filepath.Join(tree, "include/config")) || generated != nil
}

// sourceFiles leaves out what git ignores, so that a tree which has been built in place will do.
// One from a tarball has its .gitignore files too.
func sourceFiles(ctx context.Context, tree string) ([]string, error) {
	if err := hostdeps.Require("telling a tree's source from its objects", hostdeps.Git); err != nil {
		return nil, err
	}
	repository := filepath.Join(tree, ".git")
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-per-directory=.gitignore"}
	if !exists(repository) {
		// Debian's source package ignores all of the top directory.
		for _, name := range []string{"[^.]*/", "COPYING", "Kbuild", "Kconfig", "MAINTAINERS", "Makefile"} {
			args = append(args, "--exclude=!/"+name)
		}
		empty, err := os.MkdirTemp("", "longtail-git")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(empty)
		if _, err := git.Run(ctx, empty, nil, "init", "--quiet"); err != nil {
			return nil, err
		}
		repository = filepath.Join(empty, ".git")
	}
	list, err := git.Run(ctx, tree, nil, append([]string{"--git-dir=" + repository, "--work-tree=."}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("listing the files of %s: %w", tree, err)
	}
	// A repository inside it is listed as a whole.
	return slices.DeleteFunc(splitAtNUL(list), func(name string) bool { return strings.HasSuffix(name, "/") }), nil
}
