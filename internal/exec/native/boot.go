package native

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"longtail/internal/kernel"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

var (
	readyLine  = regexp.MustCompile(`longtail: executor ready at frame (\d{1,9})\.`)
	failedLine = regexp.MustCompile(`(?m)^longtail: executor failed: (.*)`)
)

// Boot starts a guest, and waits until its executor is ready. Cfg.Initramfs must come from Initramfs,
// with the same modules.
func Boot(ctx context.Context, cfg qemu.Config, procs int, usage *Usage, modules ...kernel.Module) (*Executor, error) {
	guest, l, err := boot(ctx, cfg, procs, modules)
	if err != nil {
		return nil, err
	}
	return l.connect(guest, usage)
}

func boot(ctx context.Context, cfg qemu.Config, procs int, modules []kernel.Module) (*qemu.Guest, layout, error) {
	// Each proc has a USB controller of its own.
	own := []string{fmt.Sprint("LONGTAIL_PROCS=", procs), fmt.Sprint("dummy_hcd.num=", max(procs, 1))}
	cfg.Cmdline = slices.Concat(cfg.InitramfsCmdline(), own, cfg.Cmdline)
	l := layout{procs: procs, timeout: programTimeout}
	if cfg.Accel == qemu.TCG {
		l.timeout *= emulationSlowdown
	}
	guest, err := vm.Boot(func() (guest *qemu.Guest, err error) {
		guest, l.rootFrame, err = startReady(ctx, cfg)
		return guest, err
	})
	if err != nil {
		return nil, l, err
	}
	l.moved = readRelocation(guest.Console().Text(), modules)
	l.watchdogs = vm.ReadWatchdogs(guest.Console().Text())
	return guest, l, nil
}

// startReady returns a guest whose executor is ready, and the frame of its root page.
func startReady(ctx context.Context, cfg qemu.Config) (guest *qemu.Guest, frame uint32, err error) {
	guest = qemu.StartBooted(cfg)
	isNew := guest == nil
	if isNew {
		guest, err = qemu.Start(cfg)
	}
	if err != nil {
		return nil, 0, err
	}
	frame, err = awaitReady(ctx, guest)
	if err != nil {
		guest.Close()
		return nil, 0, err
	}
	if isNew {
		guest.KeepBoot()
	}
	return guest, frame, nil
}

// layout is what stays the same in every copy of a guest.
type layout struct {
	rootFrame uint32
	procs     int
	timeout   time.Duration
	moved     relocation
	watchdogs vm.Watchdogs
}

func (l layout) connect(guest *qemu.Guest, usage *Usage) (*Executor, error) {
	e := &Executor{
		guest: guest, usage: usage, timeout: l.timeout, watchdogs: l.watchdogs, rootFrame: l.rootFrame,
		startsReport: guest.Console().Starts, decoder: decoder{moved: l.moved},
		leaks: leakScans{asked: make(chan chan struct{})},
	}
	if err := e.attach(guest.RAM, l.rootFrame, l.procs); err != nil {
		guest.Close()
		return nil, err
	}
	return e, nil
}

// Snapshot is a guest that has just booted. Starting a copy takes a fraction of a boot.
type Snapshot struct {
	*qemu.Snapshot
	layout layout
	// proven is set once a copy has been seen to run.
	proven atomic.Bool
}

// Snapshot saves the guest. It must come before Run.
func (e *Executor) Snapshot() (*Snapshot, error) {
	saved, err := e.guest.Snapshot()
	if err != nil {
		return nil, err
	}
	return &Snapshot{
		Snapshot: saved, layout: layout{e.rootFrame, len(e.procs), e.timeout, e.decoder.moved, e.watchdogs},
	}, nil
}

// Resume starts a copy of the guest.
func (s *Snapshot) Resume(usage *Usage) (*Executor, error) {
	guest, err := s.Start()
	if err != nil {
		return nil, err
	}
	e, err := s.layout.connect(guest, usage)
	if err != nil || s.proven.Load() {
		return e, err
	}
	// A copy that QEMU has taken and cannot run would pass for a kernel that hangs.
	beat := atomic.LoadUint32(&e.root.heartbeat)
	for began := time.Now(); atomic.LoadUint32(&e.root.heartbeat) == beat; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > s.layout.watchdogs.Patience() {
			return nil, errors.Join(errors.New("the copy does not run"), e.Close())
		}
	}
	s.proven.Store(true)
	return e, nil
}

func awaitReady(ctx context.Context, guest *qemu.Guest) (frame uint32, err error) {
	err = guest.AwaitBoot(ctx, func(context.Context) error {
		match := readyLine.FindStringSubmatch(guest.Console().Text())
		if match == nil {
			return errors.New("the executor is not ready")
		}
		number, _ := strconv.Atoi(match[1])
		frame = uint32(number)
		return nil
	})
	return frame, withLastWords(err)
}

// withLastWords gives a failed boot the executor's own reason, if it has given one.
func withLastWords(err error) error {
	if failure, ok := errors.AsType[*vm.BootError](err); ok {
		if match := failedLine.FindStringSubmatch(failure.Console); match != nil {
			failure.Reason = "the executor failed: " + match[1]
		}
	}
	return err
}

// BootShell starts a guest whose init runs /longtail-shell on its terminal, once a first byte has come there.
func BootShell(ctx context.Context, cfg qemu.Config) (*qemu.Guest, error) {
	cfg.WithTerminal = true
	own := []string{"LONGTAIL_PROCS=0", "LONGTAIL_SHELL=" + cfg.TerminalDevice()}
	cfg.Cmdline = slices.Concat(cfg.InitramfsCmdline(), own, cfg.Cmdline)
	return vm.Boot(func() (*qemu.Guest, error) {
		guest, err := qemu.Start(cfg)
		if err != nil {
			return nil, err
		}
		err = guest.AwaitBoot(ctx, func(context.Context) error {
			if !strings.Contains(guest.Console().Text(), "longtail: the shell is ready.") {
				return errors.New("the shell is not ready")
			}
			return nil
		})
		if err != nil {
			guest.Close()
			return nil, withLastWords(err)
		}
		return guest, nil
	})
}

// findRoot returns the root page, and the frames that its directory lists.
func findRoot(ram qemu.RAM, rootFrame uint32) (*rootPage, []uint32, error) {
	rootRegion, err := newRegion(ram, []uint32{rootFrame})
	if err != nil {
		return nil, nil, err
	}
	root := head[rootPage](rootRegion)
	listed := root.directory
	directory, err := newRegion(ram, listed[:])
	if err != nil {
		return nil, nil, err
	}
	frames := make([]uint32, directory.size()/4)
	directory.read(bytesOf(frames), 0)
	return root, frames, nil
}

// attach finds the shared memory, starting from the frame of the root page.
func (e *Executor) attach(ram qemu.RAM, rootFrame uint32, procs int) error {
	root, frames, err := findRoot(ram, rootFrame)
	if err != nil {
		return err
	}
	e.root = root
	e.features = root.features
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
		if e.features&featureCoverage != 0 {
			p.remote = take(remoteTraceWords * 8)
		}
		if err != nil {
			return err
		}
		p.counters = head[ringCounters](p.ring)
		e.procs = append(e.procs, p)
	}
	return nil
}
