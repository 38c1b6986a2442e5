package native

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	ltexec "longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

// reproducerLimit is when executor/src/reproducer.c kills a reproducer that repeats, or blocks.
const reproducerLimit = 12 * time.Second

// BareGuests runs C reproducers, each in a guest that does nothing else. Only the first of them boots.
// It is safe for concurrent use.
type BareGuests struct {
	// Config lacks only the initramfs.
	Config  qemu.Config
	Modules []kernel.Module

	mu       sync.Mutex
	snapshot *qemu.Snapshot
	layout   layout
}

// Close frees the snapshot.
func (b *BareGuests) Close() {
	if b.snapshot != nil {
		b.snapshot.Close()
	}
}

// start returns a guest whose init waits for a reproducer.
func (b *BareGuests) start(ctx context.Context) (guest *qemu.Guest, l layout, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.snapshot != nil {
		if guest, err := b.snapshot.Start(); err == nil {
			return guest, b.layout, nil
		}
		b.snapshot.Close()
		b.snapshot = nil
	}
	cfg := b.Config
	cfg.Initramfs, err = Initramfs(ctx, cfg.Arch, nil, b.Modules...)
	if err != nil {
		return nil, l, err
	}
	guest, b.layout, err = boot(ctx, cfg, 0, b.Modules)
	if err != nil {
		return nil, l, err
	}
	// If it cannot be saved, the next one boots too.
	b.snapshot, _ = guest.Snapshot()
	return guest, b.layout, nil
}

// Run runs a program, and watches its guest a while longer. It returns nil if the guest lives.
func (b *BareGuests) Run(
	ctx context.Context, binary []byte, linger time.Duration, noise ltexec.Noise,
) (_ *ltexec.Loss, console string, _ error) {
	if len(binary) > reproducerBytes {
		return nil, "", fmt.Errorf("it compiles to %d bytes, over the limit of %d",
			len(binary), reproducerBytes)
	}
	guest, l, err := b.start(ctx)
	if err != nil {
		return nil, "", err
	}
	defer guest.Close()
	root, frames, err := findRoot(guest.RAM, l.rootFrame)
	if err != nil {
		return nil, "", err
	}
	room, err := newRegion(guest.RAM, frames[:reproducerBytes/pageSize])
	if err != nil {
		return nil, "", err
	}
	room.write(binary, 0)
	guest.Console().Except(noise)
	atomic.StoreUint32(&root.reproducerSize, uint32(len(binary)))
	loss, err := watchReproducer(ctx, guest, l.watchdogs, linger)
	if loss != nil {
		l.moved.applyToStacks(loss.State)
		loss.Noise = noise
	} else if leak := firstLeak(guest.Console().Text(), noise); leak != "" {
		loss = &ltexec.Loss{Reason: leaked, Console: leak}
	}
	return loss, guest.Console().Text(), err
}

func watchReproducer(
	ctx context.Context, guest *qemu.Guest, watchdogs vm.Watchdogs, linger time.Duration,
) (*ltexec.Loss, error) {
	awaitEnd := func() (outlives bool) {
		vm.AwaitReport(guest.Down())
		return false
	}
	end, scanning, ended := guest.Now().Add(reproducerLimit+watchdogs.Patience()), false, false
	reason := downfall(guest, awaitEnd)
	for ; reason == "" && guest.Now().Before(end); reason = downfall(guest, awaitEnd) {
		said := guest.Console().Text()
		if !scanning && strings.Contains(said, "longtail: scanning for leaks") {
			scanning, end = true, guest.Now().Add(scanLimit)
		}
		if !ended && strings.Contains(said, "longtail: the reproducer has ended") {
			ended, end = true, guest.Now().Add(linger)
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
