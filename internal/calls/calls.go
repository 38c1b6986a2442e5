// Package calls settles which of a target's calls a run makes: those that were asked for, and that the kernel has.
package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

// Selection splits a target's calls into those to fuzz and the rest.
type Selection struct {
	Enabled []*prog.Syscall
	// Disabled gives the reason for each call that was asked for but cannot be fuzzed.
	Disabled map[string]string
}

// Patterns says which calls are wanted.
type Patterns struct {
	// With nothing to Enable, every call is.
	Enable, Disable []string
	// Generated says whether that includes generated descriptions: "auto" for only those, "any" for all.
	Generated string
}

// Select applies patterns to a target.
func Select(target *prog.Target, patterns Patterns) (Selection, error) {
	enable, disable, generated := patterns.Enable, patterns.Disable, patterns.Generated
	wanted := func(call *prog.Syscall) bool {
		return generated == "any" || call.Attrs.Automatic == (generated == "auto") || call.Attrs.AutomaticHelper
	}
	chosen := map[*prog.Syscall]bool{}
	for _, call := range target.Syscalls {
		chosen[call] = len(enable) == 0 && wanted(call)
	}
	for i, pattern := range slices.Concat(enable, disable) {
		matches, err := target.Match(pattern)
		if err != nil {
			return Selection{}, err
		}
		for _, call := range matches {
			chosen[call] = i < len(enable) && (wanted(call) || call.Name == pattern)
		}
	}
	s := Selection{Disabled: map[string]string{}}
	s.Enabled = slices.DeleteFunc(slices.Clone(target.Syscalls), func(call *prog.Syscall) bool {
		return !chosen[call] || call.File == syzlang.PreludeFile
	})
	s.disable(func(call *prog.Syscall) string {
		if call.Attrs.Disabled {
			return "the descriptions mark it disabled"
		}
		return ""
	})
	return s, s.dropUnreachable(target)
}

// Names returns the names of the enabled calls.
func (s Selection) Names() (names []string) {
	for _, call := range s.Enabled {
		names = append(names, call.Name)
	}
	return names
}

// WhyNot says why a call is not enabled, or returns "".
func (s Selection) WhyNot(call *prog.Syscall) string {
	if _, enabled := slices.BinarySearchFunc(s.Enabled, call,
		func(a, b *prog.Syscall) int { return a.ID - b.ID }); enabled {
		return ""
	}
	return cmp.Or(s.Disabled[call.Name], "it is not among the calls that were asked for")
}

func (s *Selection) disable(reason func(*prog.Syscall) string) {
	s.Enabled = slices.DeleteFunc(s.Enabled, func(call *prog.Syscall) bool {
		why := reason(call)
		if why != "" {
			s.Disabled[call.Name] = why
		}
		return why != ""
	})
}

const reasonsShown = 10

func (s *Selection) dropUnreachable(target *prog.Target) error {
	_, reasons := target.Reachable(s.Enabled)
	s.disable(func(call *prog.Syscall) string { return reasons[call] })
	if len(s.Enabled) > 0 {
		return nil
	}
	err := errors.New("no call is left to fuzz; enable more, with the calls that make their resources")
	for _, name := range slices.Sorted(maps.Keys(s.Disabled))[:min(len(s.Disabled), reasonsShown)] {
		err = fmt.Errorf("%w\n    %s: %s", err, name, s.Disabled[name])
	}
	return err
}

// NarrowTo disables the calls that the executor or its kernel lacks, and returns the guest's globs.
func (s *Selection) NarrowTo(
	ctx context.Context, executor exec.Executor, queue *exec.Queue, target *prog.Target,
) (map[string][]string, error) {
	s.disable(executor.Unsupported)
	if err := s.dropUnreachable(target); err != nil {
		return nil, err
	}
	reasons, globs := Probe(ctx, queue, target, s.Enabled)
	s.disable(func(call *prog.Syscall) string { return reasons[call] })
	return globs, s.dropUnreachable(target)
}
