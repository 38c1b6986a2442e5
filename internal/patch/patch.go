// Package patch reads a change to a kernel's source, and reports how a run has tested it.
package patch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/git"
	"longtail/internal/kernel"
)

// Limits on a patch.
const (
	MaxSize  = 16 << 20
	maxFiles = 2000
)

// Patch is a change to a tree.
type Patch struct {
	Name string
	// Before and After turn the tree, as it is, into the two versions.
	Before, After kernel.Overlay
	Files         []File

	// Steps holds the patches of a series, or the commits of a range, in order.
	Steps []Step
	// changesBuild is set if a file that goes into a kernel is changed or deleted, be it only a makefile.
	changesBuild bool
}

// Step is one patch of a series.
type Step struct {
	Subject string
	// After turns the tree into what it is with this patch and those before it. The last one's is Patch.After.
	After func(context.Context) (kernel.Overlay, error)
}

// File is a file that the patch leaves changed. Deleted ones are not listed.
type File struct {
	Path string
	Text []string
	// Added holds the numbers of the new lines, and Gaps those of lines that follow a removal.
	Added, Gaps []int
}

// IsCode reports whether the file can become a part of a kernel.
func (f File) IsCode() bool {
	top, _, _ := strings.Cut(f.Path, "/")
	return slices.Contains([]string{".c", ".h", ".S", ".rs"}, filepath.Ext(f.Path)) &&
		!slices.Contains([]string{"Documentation", "scripts", "tools", "usr"}, top)
}

// inertPath matches the files that no kernel is built from.
var inertPath = regexp.MustCompile(`^(?:(?:Documentation|LICENSES|samples|tools)/.*|MAINTAINERS|CREDITS|COPYING|` +
	`(?:.*/)?(?:README.*|TODO|\.mailmap|\.gitignore|.*\.(?:rst|md|txt)))$`)

func names(list []byte) []string {
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// compare notes how a file has changed. The patch's own hunks would not do: they may have applied at an offset, or in
// a series.
func (p *Patch) compare(ctx context.Context, path string, before, after []byte) error {
	if !bytes.Equal(before, after) && !inertPath.MatchString(path) {
		p.changesBuild = true
	}
	if after == nil || bytes.Equal(before, after) {
		return nil
	}
	dir, err := os.MkdirTemp("", "longtail-patch")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "a"), before, 0o644),
		os.WriteFile(filepath.Join(dir, "b"), after, 0o644)); err != nil {
		return err
	}
	// It exits with 1, since the files differ.
	diff, err := git.Run(ctx, dir, nil, "diff", "--no-index", "--no-ext-diff", "--no-color", "--unified=0",
		"--inter-hunk-context=0", "a", "b")
	if len(diff) == 0 {
		return fmt.Errorf("comparing the versions of %s: %w", path, err)
	}
	file := File{Path: path, Text: strings.Split(string(after), "\n")}
	for _, hunk := range hunkHeader.FindAllSubmatch(diff, -1) {
		first, _ := strconv.Atoi(string(hunk[1]))
		count, absent := strconv.Atoi(string(hunk[2]))
		if absent != nil {
			count = 1
		} else if count == 0 {
			file.Gaps = append(file.Gaps, first+1)
		}
		for line := first; line < first+count; line++ {
			file.Added = append(file.Added, line)
		}
	}
	p.Files = append(p.Files, file)
	return nil
}
