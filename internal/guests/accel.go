package guests

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"longtail/internal/vm/qemu"
)

// bootFirst leaves Accel at the accelerator that works. KVM can be open to a user and still
// fail to run a guest, as under some nested virtualisation, so qemu.Auto keeps emulation in reserve.
func bootFirst[T any](ctx context.Context, cfg *Config, log *slog.Logger, boot func() (T, error)) (booted T, err error) {
	asked := cfg.Accel
	try := func(accel qemu.Accel) (T, error) {
		cfg.Accel = accel
		log.Info("booting", "kernel", cmp.Or(cfg.Kernel, cfg.Image), "accel", accel)
		return boot()
	}
	if asked == qemu.TCG {
		return try(qemu.TCG)
	}
	problem, cure := qemu.CheckKVM()
	if problem != "" && asked == qemu.KVM {
		return booted, fmt.Errorf("KVM is not available: %s; %s, or use --accel tcg", problem, cure)
	}
	if problem == "" {
		booted, err = try(qemu.KVM)
		if err == nil || ctx.Err() != nil || asked == qemu.KVM {
			return booted, err
		}
		problem, cure = err.Error(), "run with --accel kvm to see its console, and try 'longtail doctor'"
	}
	log.Warn("without KVM, guests are emulated and many times slower", "why", problem, "cure", cure)
	return try(qemu.TCG)
}
