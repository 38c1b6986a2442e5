package guests

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"longtail/internal/exec/native"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
)

const (
	usualMemoryMiB, mostDefaultMemoryMiB = 1024, 8192
	// Up to this size, a kernel's boot leaves most of the usual memory free. syzbot's are three times as large.
	smallKernelMiB = 160
	// A larger kernel gets this many times its size: its many drivers all take memory as they start.
	memoryPerKernel = 16
)

// WithDefaults fills in the CPUs and the memory that the kernel needs, where they are open.
func (c Config) WithDefaults() Config {
	if c.CPUs > 0 && c.MemoryMiB > 0 {
		return c
	}
	// A kernel whose options are not known is taken for an ordinary one.
	config, _ := kernel.ReadConfig(c.Kernel)
	if c.MemoryMiB == 0 {
		c.MemoryMiB = max(memoryFor(int(kernel.LoadedBytes(c.Kernel)>>20), config.Sanitizer()), c.LeastMemoryMiB)
	}
	// KCSAN waits for the other side of a race with interrupts off.
	if c.CPUs == 0 && config.Sanitizer() == "kcsan" {
		c.CPUs = 2
		if c.ProcsFollowCPUs {
			c.Procs = min(c.Procs*c.CPUs, native.MaxProcs)
		}
	}
	c.CPUs = max(c.CPUs, 1)
	if c.Setup != nil {
		c.Setup = c.Setup.With("cpus", strconv.Itoa(c.CPUs)).With("memory", strconv.Itoa(c.MemoryMiB))
		c.Setup = c.Setup.With("procs", strconv.Itoa(c.Procs))
	}
	return c
}

func memoryFor(kernelMiB int, sanitizer string) int {
	size := usualMemoryMiB
	if kernelMiB > smallKernelMiB {
		size = (kernelMiB*memoryPerKernel/usualMemoryMiB + 1) * usualMemoryMiB
	}
	// KMSAN takes two pages for each that it watches.
	if sanitizer == "kmsan" {
		size *= 2
	}
	return min(size, mostDefaultMemoryMiB)
}

// DefaultVMs returns as many guests as this process's share of the machine has room for.
func (c Config) DefaultVMs() int { return c.vmsWithin(hostdeps.Available()) }

func (c Config) vmsWithin(host hostdeps.Resources) int {
	// One core of the host makes the programs of about this many guests under KVM.
	const guestsPerHostCore = 7
	// QEMU's own memory, mostly translated code.
	const overheadMiB = 300
	cores := host.Cores - host.Cores/(guestsPerHostCore+1)
	// The other half is for the snapshots, for longtail and for the machine's other work.
	fit := host.MemoryMiB / 2 / (c.MemoryMiB + overheadMiB)
	return max(min(cores/c.CPUs, fit), 1)
}

// addDetectorOptions says on the kernel's command line which reports it must outlive, and whether it tracks leaks.
func (c *Config) addDetectorOptions() error {
	config, _ := kernel.ReadConfig(c.Kernel)
	var options []string
	if len(c.Filter.Ignores) > 0 {
		// The kernel must outlive a report that is ignored. Any other still ends its guest.
		options = []string{"panic_on_warn=0", "kasan.fault=report", "kasan_multi_shot"}
	} else if config.Sanitizer() == "kcsan" {
		options = []string{"panic_on_warn=0"}
	}
	switch hasKmemleak := config["DEBUG_KMEMLEAK"] == "y"; {
	case c.Leaks && !hasKmemleak && len(config) > 0:
		return fmt.Errorf("--leaks: %s lacks CONFIG_DEBUG_KMEMLEAK; 'longtail kernel build --leaks' adds it", c.Kernel)
	case c.Leaks:
		options = append(options, native.LeakOptions...)
	case hasKmemleak:
		options = append(options, "kmemleak=off")
	}
	c.Cmdline = append(options, c.Cmdline...)
	return nil
}

// FindModules gives the guests the modules that are named, and those of their kernel's build.
func (c *Config) FindModules(ctx context.Context, names []string, log *slog.Logger) (err error) {
	var leftOut int
	c.Modules, leftOut, err = kernel.FindModules(ctx, c.Kernel, names)
	if leftOut > 0 && !slices.Contains(names, kernel.NoModules) {
		log.Warn("the kernel has more modules than guests can load; name those that you want with --load-module",
			"loaded", len(c.Modules), "left_out", leftOut)
	}
	return err
}
