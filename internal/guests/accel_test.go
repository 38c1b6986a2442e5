package guests

import (
	"log/slog"
	"slices"
	"testing"

	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

func TestAKVMThatStallsIsWaitedForOnce(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	checkKVM = func() (problem, cure string) { return "", "" }
	defer func() { checkKVM = qemu.CheckKVM }()
	stall := &vm.BootError{TimedOut: true}
	for i, c := range []struct {
		asked              qemu.Accel
		underKVM, underTCG error
		want               []qemu.Accel
	}{
		{qemu.Auto, stall, stall, []qemu.Accel{qemu.KVM, qemu.TCG}},
		{qemu.Auto, &vm.BootError{}, nil, []qemu.Accel{qemu.KVM, qemu.TCG}},
		{qemu.Auto, nil, nil, []qemu.Accel{qemu.KVM}},
		{qemu.Auto, stall, nil, []qemu.Accel{qemu.KVM, qemu.TCG}},
		{qemu.Auto, stall, nil, []qemu.Accel{qemu.TCG}},
		{qemu.KVM, nil, nil, []qemu.Accel{qemu.KVM}},
	} {
		cfg := Config{Config: qemu.Config{Accel: c.asked}}
		var tried []qemu.Accel
		_, _ = bootFirst(t.Context(), &cfg, slog.New(slog.DiscardHandler), func() (bool, error) {
			tried = append(tried, cfg.Accel)
			if isTrial := c.asked == qemu.Auto && cfg.Accel == qemu.KVM; isTrial != (cfg.BootLimit == kvmTrial) {
				t.Errorf("command %d: %s has the limit %v", i, cfg.Accel, cfg.BootLimit)
			}
			if cfg.Accel == qemu.KVM {
				return true, c.underKVM
			}
			return true, c.underTCG
		})
		if !slices.Equal(tried, c.want) || cfg.BootLimit != 0 {
			t.Errorf("command %d: tried %v, and left the limit %v", i, tried, cfg.BootLimit)
		}
	}
}
