package kernel

import (
	"context"
	"fmt"
	"path/filepath"

	"longtail/internal/hostdeps"
)

// Headers returns the default kernel's source, and a directory with the headers that its build generates for an
// architecture. That takes seconds, and works for 386 too, whose kernels no guest runs.
func Headers(ctx context.Context, arch string, report func(Progress)) (source, objects string, err error) {
	opts := Options{Arch: arch, Progress: report}
	if _, ok := ports[opts.arch()]; !ok {
		return "", "", fmt.Errorf("--arch %s: there are headers only for amd64, 386 and arm64", arch)
	}
	if err := hostdeps.Require("making a kernel's headers",
		append(buildDeps, hostdeps.ToolchainFor(arch).GCC)...); err != nil {
		return "", "", err
	}
	b, err := cachePlace(opts)
	if err != nil {
		return "", "", err
	}
	if exists(filepath.Join(b.Objects, "include/generated/asm-offsets.h")) {
		return b.Source, b.Objects, nil
	}
	if err := unpack(ctx, b.Source, report); err != nil {
		return "", "", err
	}
	unlock, err := lock(ctx, b.Objects, report)
	if err != nil {
		return "", "", err
	}
	defer unlock()
	if err := b.configure(ctx, false, report); err != nil {
		return "", "", err
	}
	return b.Source, b.Objects, b.make(ctx, nil, "prepare")
}
