package guests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

// Under a KVM that works, even a kernel with every detector is up well within this.
const kvmTrial = 2 * time.Minute

// checkKVM is replaced by tests, whose machines may have no KVM.
var checkKVM = qemu.CheckKVM

// bootFirst leaves Accel at the accelerator that works. KVM can be open to a user and still
// fail to run a guest, as under some nested virtualisation, so qemu.Auto keeps emulation in reserve.
func bootFirst[T any](ctx context.Context, cfg *Config, log *slog.Logger, boot func() (T, error)) (booted T, err error) {
	try := func(accel qemu.Accel, limit time.Duration) (T, error) {
		cfg.Accel = accel
		cfg.BootLimit = limit
		defer func() { cfg.BootLimit = 0 }()
		log.Info("booting", "kernel", cmp.Or(cfg.Kernel, cfg.Image), "accel", accel)
		return boot()
	}
	if cfg.Accel == qemu.TCG {
		return try(qemu.TCG, 0)
	}
	problem, cure := checkKVM()
	if cfg.Accel == qemu.KVM {
		if problem != "" {
			return booted, fmt.Errorf("KVM is not available: %s; %s, or use --accel tcg", problem, cure)
		}
		return try(qemu.KVM, 0)
	}
	if problem == "" {
		problem, cure = qemu.KVMStalls()
	}
	if problem == "" {
		booted, err = try(qemu.KVM, kvmTrial)
		if err == nil || ctx.Err() != nil {
			return booted, err
		}
		problem, cure = err.Error(), "run with --accel kvm to wait longer and see its console, and try 'longtail doctor'"
	}
	log.Warn("without KVM, guests are emulated and many times slower", "why", problem, "cure", cure)
	failure, _ := errors.AsType[*vm.BootError](err)
	began := time.Now()
	booted, err = try(qemu.TCG, 0)
	// Only a quicker boot shows that KVM was at fault, and not the kernel.
	if err == nil && failure != nil && failure.TimedOut && time.Since(began) < kvmTrial {
		qemu.NoteKVMStalls()
	}
	return booted, err
}
