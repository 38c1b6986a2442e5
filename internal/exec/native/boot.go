package native

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"longtail/internal/vm"
)

// baseCmdline makes every bug end the guest, and keeps addresses and timing the same at each boot.
var baseCmdline = []string{
	"console=ttyS0", "earlyprintk=serial", "loglevel=5", "rdinit=/init", "nokaslr", "norandmaps",
	"panic=-1", "oops=panic", "panic_on_warn=1", "kasan.fault=panic",
	// Closing many kinds of object waits for a grace period, which otherwise takes several ticks.
	"rcupdate.rcu_expedited=1",
	// A busy host makes the guest's timers look broken, and the next clock is far slower to read.
	"tsc=reliable", "no_timer_check",
}

const (
	// A large kernel with KASAN takes minutes to boot under emulation.
	bootTimeout = 5 * time.Minute
	// reportGrace is how long a kernel gets to finish a report before its guest is killed.
	reportGrace = 5 * time.Second
)

var (
	readyLine  = regexp.MustCompile(`longtail: executor ready at frame (\d{1,9})\.`)
	failedLine = regexp.MustCompile(`longtail: executor failed: (.*)`)
)

// BootError says why a guest did not come up.
type BootError struct {
	// Reason is "" if the guest ended with no word from QEMU or the executor.
	Reason  string
	Console string
}

func (e *BootError) Error() string {
	return "the guest did not boot: " + cmp.Or(e.Reason, "its kernel stopped")
}

// Boot starts a guest, and waits until its executor is ready. Cfg.Initramfs must come from Initramfs.
func Boot(ctx context.Context, cfg vm.Config, procs int, usage *Usage) (*Executor, error) {
	cfg.Cmdline = slices.Concat(baseCmdline, []string{fmt.Sprint("LONGTAIL_PROCS=", procs)}, cfg.Cmdline)
	guest, err := vm.Start(cfg)
	if err != nil {
		return nil, err
	}
	e := &Executor{guest: guest, usage: usage, timeout: programTimeout}
	if cfg.Accel == vm.TCG {
		e.timeout *= emulationSlowdown
	}
	frame, err := awaitReady(ctx, guest)
	if err == nil {
		err = e.attach(guest.RAM, frame, procs)
	}
	if err != nil {
		guest.Close()
		return nil, err
	}
	return e, nil
}

func awaitReady(ctx context.Context, guest *vm.Guest) (frame uint32, err error) {
	poll, deadline := time.Tick(20*time.Millisecond), time.After(bootTimeout)
	for {
		reason := ""
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-poll:
			if match := readyLine.FindStringSubmatch(guest.Console.Text()); match != nil {
				number, _ := strconv.Atoi(match[1])
				return uint32(number), nil
			}
			continue
		case <-deadline:
			reason = fmt.Sprintf("the executor was not ready after %v", bootTimeout)
		case <-guest.Console.Alarm():
			awaitReport(guest)
		case <-guest.Exited():
			if guest.Console.Text() == "" {
				reason = cmp.Or(guest.Complaints(), "it ended without printing anything")
			}
		}
		console := guest.Console.Text()
		if match := failedLine.FindStringSubmatch(console); match != nil {
			reason = "the executor failed: " + match[1]
		}
		return 0, &BootError{Reason: reason, Console: console}
	}
}

func awaitReport(guest *vm.Guest) {
	select {
	case <-guest.Exited():
	case <-time.After(reportGrace):
	}
}

// attach finds the shared memory, starting from the frame of the root page.
func (e *Executor) attach(ram []byte, rootFrame uint32, procs int) error {
	rootRegion, err := newRegion(ram, []uint32{rootFrame})
	if err != nil {
		return err
	}
	e.root = head[rootPage](rootRegion)
	root := *e.root
	e.features = root.features
	directory, err := newRegion(ram, root.directory[:])
	if err != nil {
		return err
	}
	frames := make([]uint32, directory.size()/4)
	directory.read(bytesOf(frames), 0)
	take := func(size int) (taken region) {
		if err == nil {
			taken, err = newRegion(ram, frames[:size/pageSize])
			frames = frames[size/pageSize:]
		}
		return taken
	}
	for id := range procs {
		p := &proc{id: id, ring: take(ringSize)}
		for thread := 0; thread < maxThreads && e.features&featureCoverage != 0; thread++ {
			words := spareTraceWords
			if thread == 0 {
				words = mainTraceWords
			}
			p.traces[thread] = take(words * 8)
		}
		if err != nil {
			return err
		}
		p.counters = head[ringCounters](p.ring)
		e.procs = append(e.procs, p)
	}
	return nil
}
