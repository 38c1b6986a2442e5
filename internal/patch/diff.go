package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/acarl005/stripansi"

	"longtail/internal/diag"
	"longtail/internal/git"
	"longtail/internal/kernel"
)

var (
	padding = regexp.MustCompile(`(?m)[ \t]+$`)
	// No diff has these in git's own columns. Elsewhere they may be the source's.
	coloured    = regexp.MustCompile(`(?m)^\x1b\[`)
	fromWebPage = regexp.MustCompile(`(?m)^(@@)?\x{a0}`)
)

// plain undoes the colours of a terminal, and the no-break spaces of a web page.
func plain(diff string) string {
	if coloured.MatchString(diff) {
		diff = stripansi.Strip(diff)
	}
	if fromWebPage.MatchString(diff) {
		diff = strings.ReplaceAll(diff, "\u00a0", " ")
	}
	return diff
}

// FromDiff reads a diff, a mail or a series of them. The tree may have it applied already, and is only read.
func FromDiff(ctx context.Context, tree, name, text string) (*Patch, error) {
	parts, err := decodeMails(ctx, plain(diag.Normalize(text)))
	if err != nil {
		return nil, fmt.Errorf("%s: git cannot decode it as a mail: %s", name, diag.Printable(err.Error()))
	}
	parts, err = inOrder(parts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	read := func(ctx context.Context, some []part) (*Patch, error) {
		var diffs strings.Builder
		for _, each := range some {
			diffs.WriteString(each.diff)
		}
		return fromPlainDiff(ctx, tree, name, diffs.String())
	}
	p, err := read(ctx, parts)
	if err != nil {
		return nil, err
	}
	for i, each := range parts {
		after := func(ctx context.Context) (kernel.Overlay, error) {
			if p.After != nil {
				first, err := read(ctx, parts[:i+1])
				return cmp.Or(first, &Patch{}).After, err
			}
			// The tree has the series already, so the rest of it is undone.
			rest, err := read(ctx, parts[i+1:])
			return cmp.Or(rest, &Patch{}).Before, err
		}
		p.Steps = append(p.Steps, Step{each.subject, after})
	}
	return p, nil
}

func fromPlainDiff(ctx context.Context, tree, name, text string) (*Patch, error) {
	diff, strip := []byte(strings.TrimSuffix(text, "\n")+"\n"), stripOption(tree, text)
	dir, err := os.MkdirTemp("", "longtail-patch")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	paths, err := pathsOf(ctx, dir, diff, strip)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	original, err := copyFiles(tree, dir, paths)
	if err != nil {
		return nil, err
	}
	// Mailers and terminals turn tabs into spaces.
	apply := []string{"apply", strip, "--ignore-whitespace", "--whitespace=nowarn"}
	_, forwardErr := git.Run(ctx, dir, diff, apply...)
	if forwardErr != nil {
		if _, err := git.Run(ctx, dir, diff, append(apply, "--reverse")...); err != nil {
			// They pad lines too, which git does not forgive. The source may have such blanks, so this comes last.
			if padding.Match(diff) {
				return fromPlainDiff(ctx, tree, name, padding.ReplaceAllString(string(diff), ""))
			}
			return nil, fmt.Errorf(
				"%s does not apply to %s; name the tree that it was made for with --kernel-source\n%s",
				name, tree, diag.PrintableLines(forwardErr.Error()))
		}
	}
	other, err := readFiles(dir, paths)
	p, before, after := &Patch{Name: name, After: other}, original, other
	if forwardErr != nil {
		p.Before = other
		p.After = nil
		before = other
		after = original
	}
	for _, path := range paths {
		err = errors.Join(err, p.compare(ctx, path, before[path], after[path]))
	}
	return p, err
}

var (
	gitHeader  = regexp.MustCompile(`(?m)^diff --git (\S+) (\S+)`)
	fileHeader = regexp.MustCompile(`(?m)^(?:diff --git \S+|--- \S+.*\n\+\+\+) ([^/\s]+)`)
)

// stripOption says whether a diff's paths start with a directory such as a/, or at the top of the tree.
// Trying both would not do: a new file applies either way.
func stripOption(tree, diff string) string {
	if paths := gitHeader.FindStringSubmatch(diff); paths != nil && paths[1] == paths[2] {
		return "-p0"
	}
	if top := fileHeader.FindStringSubmatch(diff); top != nil && !strings.HasPrefix(top[1], ".") {
		if _, err := os.Lstat(filepath.Join(tree, top[1])); err == nil {
			return "-p0"
		}
	}
	return "-p1"
}

var origin = regexp.MustCompile(`(?m)^(?:rename|copy) from (.+)$`)

func pathsOf(ctx context.Context, dir string, diff []byte, strip string) (paths []string, err error) {
	list, err := git.Run(ctx, dir, diff, "apply", strip, "--numstat", "-z", "--whitespace=nowarn")
	if err != nil {
		return nil, fmt.Errorf(
			"it is no diff that git can read, in UTF-8 and as 'git diff' or 'git format-patch' writes them: %s",
			diag.Printable(err.Error()))
	}
	for _, entry := range names(list) {
		// Each starts with the counts of added and removed lines.
		fields := strings.SplitN(entry, "\t", 3)
		paths = append(paths, fields[len(fields)-1])
	}
	for _, match := range origin.FindAllSubmatch(diff, -1) {
		paths = append(paths, string(match[1]))
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > maxFiles {
		return nil, fmt.Errorf("it changes %d files, and the limit is %d", len(paths), maxFiles)
	}
	if i := slices.IndexFunc(paths, func(path string) bool {
		return !filepath.IsLocal(path) || strings.HasPrefix(path, ".git/")
	}); i >= 0 {
		return nil, fmt.Errorf("it changes %q, which is outside the source", paths[i])
	}
	return paths, nil
}

// readFiles follows no link out of dir.
func readFiles(dir string, paths []string) (kernel.Overlay, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files := kernel.Overlay{}
	for _, path := range paths {
		files[path], err = root.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

func copyFiles(from, to string, paths []string) (kernel.Overlay, error) {
	files, err := readFiles(from, paths)
	for path, text := range files {
		path = filepath.Join(to, path)
		if text != nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644))
		}
	}
	return files, err
}
