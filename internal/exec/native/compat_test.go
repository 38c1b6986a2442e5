package native

import (
	"slices"
	"strings"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/testenv"
)

// The vector has 32-bit pointers.
var compatEffect = effect{"32-bit calls", `
	pipe2(&AUTO={<r0=>0, <r1=>0}, 0x800) => ok
	writev(r1, &AUTO=[{&AUTO="61", AUTO}, {&AUTO="6263", AUTO}], AUTO) => ok
	read(r0, &AUTO=""/3, AUTO) => ok
	read(r0, &AUTO=""/3, AUTO) => EAGAIN
	ioctl(r0, 0x1234, &AUTO) => ENOTTY
	mkdirat(0xffffff9c, &AUTO='./file0\x00', 0x1ff) => ok`}

func TestCompatCalls(t *testing.T) {
	built := testenv.DebugKernel(t)
	symbols, err := kernel.ReadSymbols(built.Image, "")
	if err != nil {
		t.Fatal(err)
	}
	cfg, target := configFor(t, built.Image, nil), testenv.BuiltinFor(t, CompatArch).Target
	cfg.Initramfs, err = Initramfs(t.Context(), CompatArch, nil)
	if err != nil {
		t.Fatal(err)
	}
	executor, err := Boot(t.Context(), cfg, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	executor.Compat = true
	g := serveGuest(t, executor)
	p, want := compatEffect.parse(t, target)
	// The second run fails if the executor does not know what mkdirat leaves behind.
	for range 2 {
		result := g.do(t, exec.Request{Prog: p, Collect: exec.CollectCoverage})
		isCompat := func(pc uint64) bool { return strings.HasPrefix(symbols.Describe(pc), "__ia32_compat_sys_ioctl+") }
		if got := outcomes(result); got != want || !slices.ContainsFunc(result.Calls[4].Trace, isCompat) {
			t.Errorf("got %s, want %s, by way of the compat ioctl", got, want)
		}
	}
	checkEffectsInC(t, cfg, target, []effect{compatEffect}, "")
}
