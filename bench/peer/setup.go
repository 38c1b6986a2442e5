package main

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"longtail/bench/internal/side"
	"longtail/internal/calls"
	"longtail/internal/campaign"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

// bench holds what both fuzzers are given.
type bench struct {
	options
	kernel *kernel.Built
	target *prog.Target
	// image holds the paths of syz-manager's disk image and its key.
	image [2]string
	calls []string
}

func prepare(ctx context.Context, o options) (b *bench, err error) {
	b = &bench{options: o}
	b.out, err = filepath.Abs(o.out)
	if err != nil {
		return nil, err
	}
	b.kernel, err = kernel.Build(ctx, kernel.Options{Profile: o.profile})
	if err != nil {
		return nil, err
	}
	sources, err := syzlang.ReadPath(o.syzkaller)
	if err != nil {
		return nil, err
	}
	compiled, err := syzlang.Compile(sources, "amd64")
	if err != nil {
		return nil, err
	}
	b.target = compiled.Target
	b.image, err = side.Image(b.out)
	if err != nil {
		return nil, err
	}
	b.calls, err = side.Kept(b.out, "calls", func(dir string) ([]string, error) { return b.commonCalls(ctx, dir) })
	return b, err
}

// commonCalls returns the calls that both fuzzers find to work on the kernel.
func (b *bench) commonCalls(ctx context.Context, dir string) (names []string, err error) {
	output, err := b.longtailCommand(ctx, b.cores[0], dir, "--max-execs", "1").Output()
	var summary campaign.Summary
	if err := errors.Join(err, json.Unmarshal(output, &summary)); err != nil {
		return nil, err
	}
	all, err := calls.Select(b.target, calls.Patterns{Generated: "manual"})
	if err != nil {
		return nil, err
	}
	for _, call := range all.Enabled {
		if summary.DisabledCalls[call.Name] == "" {
			names = append(names, call.Name)
		}
	}
	m, err := b.startManager(ctx, b.cores[0], dir, settings[0], names)
	if err != nil {
		return nil, err
	}
	defer m.stop()
	disabled := m.disabledCalls()
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(disabled, name) }), nil
}

// otherVariants returns what must be disabled to have only these calls: to both fuzzers, a plain
// name stands for its variants too.
func (b *bench) otherVariants(names []string) (others []string) {
	for _, call := range b.target.Syscalls {
		if !call.Attrs.Automatic && slices.Contains(names, call.CallName) && !slices.Contains(names, call.Name) {
			others = append(others, call.Name)
		}
	}
	return others
}
