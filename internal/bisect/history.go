package bisect

import (
	"context"
	"fmt"
	"strings"

	"longtail/internal/git"
)

// history is the commits between two, the newest first and the old end last. None comes before a descendant.
type history struct {
	commits []string
	parents [][]int
	index   map[string]int
}

// maxCommits is the history of several years.
const maxCommits = 1 << 20

func readHistory(ctx context.Context, tree, oldest, newest string) (*history, error) {
	list, err := git.Run(ctx, tree, nil, "rev-list", "--topo-order", "--parents",
		fmt.Sprint("--max-count=", maxCommits+1), newest, "^"+oldest)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(list)+oldest, "\n")
	if len(lines) > maxCommits {
		return nil, fmt.Errorf("the range is over the limit of %d commits; give a later start", maxCommits)
	}
	return newHistory(lines), nil
}

// newHistory takes lines of a commit and its parents.
func newHistory(lines []string) *history {
	h := &history{index: map[string]int{}, parents: make([][]int, len(lines))}
	for i, line := range lines {
		commit, _, _ := strings.Cut(line, " ")
		h.commits = append(h.commits, commit)
		h.index[commit] = i
	}
	for i, line := range lines {
		for _, parent := range strings.Fields(line)[1:] {
			if at, inRange := h.index[parent]; inRange {
				h.parents[i] = append(h.parents[i], at)
			}
		}
	}
	return h
}

// contents says of each commit whether one commit has it.
func (h *history) contents(commit int) []bool {
	has := make([]bool, len(h.commits))
	has[commit] = true
	for i := commit; i < len(has); i++ {
		for _, parent := range h.parents[i] {
			has[parent] = has[parent] || has[i]
		}
	}
	return has
}
