package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/git"
	"longtail/internal/kernel"
)

// FromRange reads A..B or A...B, which both start where B forks from A, or one commit. Nothing is checked out.
func FromRange(ctx context.Context, tree, name string) (*Patch, error) {
	from, to, err := resolveRange(ctx, tree, strings.TrimSpace(name))
	if err != nil {
		return nil, fmt.Errorf("%s is no file, nor a range of commits in %s (%s); name the tree with --kernel-source",
			name, tree, diag.Printable(err.Error()))
	}
	changed, err := changedFiles(ctx, tree, from, to)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := &Patch{Name: name}
	for commit, overlay := range map[*string]*kernel.Overlay{&from: &p.Before, &to: &p.After} {
		unlike, err := changedFiles(ctx, tree, *commit)
		if err != nil {
			return nil, fmt.Errorf("%s against the working tree: %w; check out the end of the range", name, err)
		}
		*overlay = filesAt(ctx, tree, *commit, unlike)
	}
	before, after := filesAt(ctx, tree, from, changed), filesAt(ctx, tree, to, changed)
	for _, path := range changed {
		err = cmp.Or(err, p.compare(ctx, path, before[path], after[path]))
	}
	if err == nil {
		p.Steps, err = stepsOf(ctx, tree, from, to)
	}
	return p, cmp.Or(ctx.Err(), err)
}

func stepsOf(ctx context.Context, tree, from, to string) (steps []Step, err error) {
	list, err := git.Line(ctx, tree, "log", "--reverse", "--first-parent", "--abbrev=12", `--format=%H %h ("%s")`,
		from+".."+to, "--")
	for line := range strings.Lines(list) {
		commit, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		after := func(ctx context.Context) (kernel.Overlay, error) {
			unlike, err := changedFiles(ctx, tree, commit)
			return filesAt(ctx, tree, commit, unlike), err
		}
		steps = append(steps, Step{diag.Printable(subject), after})
	}
	return steps, err
}

func resolveRange(ctx context.Context, tree, name string) (from, to string, err error) {
	ask := func(args ...string) string {
		answer, askErr := git.Run(ctx, tree, nil, args...)
		err = cmp.Or(err, askErr)
		return strings.TrimSpace(string(answer))
	}
	commit := func(name string) string {
		return ask("rev-parse", "--verify", "--end-of-options", cmp.Or(name, "HEAD")+"^{commit}")
	}
	from, to, isRange := strings.Cut(strings.Replace(name, "...", "..", 1), "..")
	if !isRange {
		from = name + "^"
		to = name
	}
	to = commit(to)
	from = ask("merge-base", commit(from), to)
	return from, to, err
}

// changedFiles compares two commits, or one with the working tree.
func changedFiles(ctx context.Context, tree string, commits ...string) ([]string, error) {
	list, err := git.Run(ctx, tree, nil,
		slices.Concat([]string{"diff", "--name-only", "--no-renames", "-z"}, commits, []string{"--"})...)
	paths := names(list)
	if len(paths) > maxFiles {
		return nil, fmt.Errorf("%d files differ, and the limit is %d", len(paths), maxFiles)
	}
	return paths, err
}

func filesAt(ctx context.Context, tree, commit string, paths []string) kernel.Overlay {
	files := kernel.Overlay{}
	for _, path := range paths {
		files[path] = nil
		if text, absent := git.Run(ctx, tree, nil, "cat-file", "blob", commit+":"+path); absent == nil {
			files[path] = append([]byte{}, text...)
		}
	}
	return files
}
