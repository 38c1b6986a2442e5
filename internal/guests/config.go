// Package guests starts machines with an executor in them, says why one was lost, and runs chosen programs in them.
package guests

import (
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/vm/qemu"
	"longtail/internal/vm/ssh"
)

// Config says how guests are made.
type Config struct {
	// Config is the template of every guest. Its Accel may be qemu.Auto, and its CPUs and MemoryMiB 0.
	qemu.Config
	Procs int
	// ProcsFollowCPUs is set if Procs is for one CPU, and the kernel may turn out to need more.
	ProcsFollowCPUs bool
	// Sandbox is "" for none.
	Sandbox string
	// Compat has the native executor make 32-bit calls.
	Compat bool
	// NoCover leaves KCOV unused.
	NoCover bool
	// Leaks has guests scan with kmemleak.
	Leaks bool
	// LeastMemoryMiB bounds the default of MemoryMiB.
	LeastMemoryMiB int
	// Modules are loaded at boot.
	Modules []kernel.Module
	// Lifetime is how long a guest fuzzes before it is renewed, or 0 for the default.
	Lifetime time.Duration
	// Stock is nil for the native executor.
	Stock *Stock
	// Backend, if set, takes the place of the kind of machine that the rest asks for.
	Backend Backend

	Filter crash.Filter
	// Vmlinux and Source say where the kernel's symbols and source are, if not where it was built.
	Vmlinux, Source string
	// Setup is saved with each crash.
	Setup repro.Setup
}

// Stock says how to run syzkaller's executor: on Hosts if there are any, else in guests.
type Stock struct {
	Checkout *flatrpc.Checkout
	Options  flatrpc.Options
	Login    ssh.Login
	Hosts    []ssh.Host
}

// OnHosts reports whether programs run on existing machines, and no guest is booted.
func (c Config) OnHosts() bool { return c.Stock != nil && len(c.Stock.Hosts) > 0 }

// callArch returns the architecture whose calls programs make.
func (c Config) callArch() string {
	if c.Compat {
		return native.CompatArch
	}
	return c.Arch
}
