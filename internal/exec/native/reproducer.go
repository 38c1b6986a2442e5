package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	ltexec "longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// CompileC returns a C reproducer as a static program. It is for guests, and is kept in no file here.
func CompileC(ctx context.Context, arch, source string) ([]byte, error) {
	gcc, err := findCompiler(arch, "building a C reproducer")
	if err != nil {
		return nil, err
	}
	binary, err := vm.MemoryFile("reproducer", nil, 0)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	cmd := exec.CommandContext(ctx, gcc, "-x", "c", "-", "-static", "-s", "-pthread", "-o", "/proc/self/fd/3")
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader(source), []*os.File{binary}
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("gcc: %w: %.1000s", err, output)
	}
	return io.ReadAll(binary)
}

// reproducerLimit is when executor/src/reproducer.c kills a reproducer that repeats, or blocks.
const reproducerLimit = 12 * time.Second

// RunReproducer boots a guest that does nothing but run a program, and watches it a while longer.
// It returns nil if the guest lives.
func RunReproducer(ctx context.Context, cfg vm.Config, binary []byte, linger time.Duration, modules ...kernel.Module) (loss *ltexec.Loss, err error) {
	if cfg.Initramfs, err = archive(ctx, cfg.Arch, "reproducer", binary, modules); err != nil {
		return nil, err
	}
	cfg.Cmdline = slices.Concat(cfg.InitramfsCmdline(), []string{"LONGTAIL_PROCS=0"}, cfg.Cmdline)
	guest, err := vm.Start(cfg)
	if err != nil {
		return nil, err
	}
	defer guest.Close()
	said := func(what string) bool {
		return strings.Contains(guest.Console.Text(), "longtail: the reproducer "+what)
	}
	err = guest.AwaitBoot(ctx, func(context.Context) error {
		if said("starts") {
			return nil
		}
		return errors.New("the reproducer has not started")
	})
	if err != nil && !said("starts") {
		return nil, err
	}
	moved := readRelocation(guest.Console.Text(), modules)
	if loss, err = watchReproducer(ctx, guest, linger, func() bool { return said("has ended") }); loss != nil {
		moved.applyToStacks(loss.State)
	}
	return loss, err
}

func watchReproducer(ctx context.Context, guest *vm.Guest, linger time.Duration, hasEnded func() bool) (*ltexec.Loss, error) {
	watchdogs := vm.ReadWatchdogs(guest.Console.Text())
	end, ended := time.Now().Add(reproducerLimit+watchdogs.Patience()), false
	reason := downfall(guest)
	for ; reason == "" && time.Now().Before(end); reason = downfall(guest) {
		if !ended && hasEnded() {
			ended, end = true, time.Now().Add(linger)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	loss := &ltexec.Loss{Reason: cmp.Or(reason, unkillable), Stalled: reason == ""}
	// This guest has no heartbeat, so once the reproducer has ended, only CPUs that are deaf to interrupts show a hang.
	if reason == "" && ended && guest.Inspect().MayYetReport() {
		return nil, nil
	}
	loss.Console, loss.State = guest.Examine()
	return loss, nil
}
