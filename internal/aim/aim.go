// Package aim turns the code that a run is meant to test into goals that the fuzzer can steer for.
package aim

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"longtail/internal/cover"
	"longtail/internal/cover/codemap"
)

// Target is a function, and those of its lines that matter most.
type Target struct {
	codemap.Function
	Wanted []codemap.Line
}

// Goal is the targets that share a part of the fuzzer's time.
type Goal struct {
	Name    string
	Targets []Target
}

// Aim is what a run is meant to test.
type Aim struct {
	Code     *codemap.Map
	Goals    []Goal
	Nearness *cover.Nearness
}

// Select returns the targets that names stand for, as codemap.Select reads them.
func Select(code *codemap.Map, names []string) (targets []Target, err error) {
	for _, name := range names {
		selected, err := code.Select(name)
		if err != nil {
			return nil, err
		}
		for _, f := range selected.Functions {
			targets = append(targets, Target{f, f.Lines})
		}
	}
	return targets, nil
}

// New returns nil if there are no targets.
func New(code *codemap.Map, targets []Target) *Aim {
	if len(targets) == 0 {
		return nil
	}
	a := &Aim{Code: code, Goals: group(targets)}
	levels := map[uint32]*cover.Levels{}
	for i, goal := range a.Goals {
		surroundings{code, i, levels}.mark(goal.Targets)
	}
	a.Nearness = cover.NewNearness(levels)
	return a
}

// group makes a goal of each function or, if there are too many, of each file, of each directory, and so on up.
func group(targets []Target) (goals []Goal) {
	groups, seen := map[string][]Target{}, map[string]bool{}
	for _, t := range targets {
		if key := fmt.Sprint(t.File.Path, ":", t.Start); !seen[key] {
			seen[key] = true
			groups[t.File.Path+":"+t.Name] = append(groups[t.File.Path+":"+t.Name], t)
		}
	}
	for len(groups) > cover.MaxGoals {
		depth := func(name string) int { return strings.Count(name, "/") + 100*strings.Count(name, ":") }
		deepest, merged := depth(slices.MaxFunc(slices.Collect(maps.Keys(groups)),
			func(a, b string) int { return depth(a) - depth(b) })), map[string][]Target{}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			parent, _, isFunction := strings.Cut(name, ":")
			if !isFunction && depth(name) == deepest {
				parent = path.Dir(name)
			}
			merged[parent] = append(merged[parent], groups[name]...)
		}
		groups = merged
	}
	for name, members := range groups {
		goals = append(goals, Goal{name, members})
	}
	slices.SortFunc(goals, func(a, b Goal) int { return cmp.Compare(a.Name, b.Name) })
	return goals
}

// Lines returns the wanted lines of a goal.
func (g Goal) Lines() (lines []codemap.Line) {
	for _, t := range g.Targets {
		lines = append(lines, t.Wanted...)
	}
	return lines
}
