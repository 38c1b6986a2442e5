package native

import (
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

// reproducerLimit ends a reproducer that repeats, or blocks.
const reproducerLimit = 10 * time.Second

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
	for end := time.Now().Add(reproducerLimit + linger); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
			if said("has ended") && time.Until(end) > linger {
				end = time.Now().Add(linger)
			}
			continue
		case <-guest.Console.Alarm():
			vm.AwaitReport(guest.Exited())
		case <-guest.Exited():
		}
		break
	}
	state := guest.InspectIfSilent()
	// This guest has no heartbeat, so a CPU that stays deaf to interrupts is the only sign of a silent hang.
	if state != nil && state.CPUs != nil && (state.StuckCPU() < 0 || state.MayYetReport()) {
		return nil, nil
	}
	return &ltexec.Loss{Reason: "lost connection to test machine", Console: guest.Console.Text(), State: state}, nil
}
