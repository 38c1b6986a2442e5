package disk

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// Reserve is the free space below which a run pauses. It holds what guests in flight may still bring.
// The run goes on at twice as much, so that it does not stop and start.
const Reserve = 32 << 20

// Room tells whether a directory's disk can be written to. It is safe for concurrent use.
type Room struct {
	ctx     context.Context
	dir     string
	log     *slog.Logger
	waiting atomic.Int64
}

// NewRoom returns a Room whose waits end with ctx.
func NewRoom(ctx context.Context, dir string, log *slog.Logger) *Room {
	return &Room{ctx: ctx, dir: dir, log: log}
}

// Paused reports whether anything is waiting for space.
func (r *Room) Paused() bool { return r.waiting.Load() > 0 }

func (r *Room) isBelow(limit uint64) bool {
	var fs unix.Statfs_t
	// Some file systems state no size.
	return unix.Statfs(r.dir, &fs) == nil && fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < limit
}

// Watch pauses while the disk is nearly full, until the context ends.
func (r *Room) Watch() {
	for r.await(func() bool { return r.isBelow(Reserve) }) {
		r.pauseUntil(func() bool { return true })
	}
}

// While runs work with a context that ends if the disk is nearly full, and then waits for room.
func (r *Room) While(work func(context.Context) error) (err error) {
	ctx, stop := context.WithCancelCause(r.ctx)
	defer stop(nil)
	go func() {
		r.await(func() bool { return ctx.Err() != nil || r.isBelow(Reserve) })
		stop(unix.ENOSPC)
	}()
	err = work(ctx)
	if r.ctx.Err() != nil || !errors.Is(context.Cause(ctx), unix.ENOSPC) {
		return err
	}
	r.pauseUntil(func() bool { return true })
	return nil
}

// Write calls write until it ends for another reason than a full disk, or the context ends.
func (r *Room) Write(write func() error) error {
	err := write()
	if r.isCause(err) {
		r.pauseUntil(func() bool {
			err = write()
			return !r.isCause(err)
		})
	}
	return err
}

func (r *Room) isCause(err error) bool {
	return err != nil && (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || r.isBelow(Reserve))
}

func (r *Room) pauseUntil(done func() bool) {
	if r.waiting.Add(1) == 1 && r.ctx.Err() == nil {
		r.log.Warn("paused: the disk is full; nothing is lost, and the run goes on by itself once there is room",
			"dir", r.dir, "needs_free", humanize.IBytes(2*Reserve))
	}
	r.await(func() bool { return !r.isBelow(2*Reserve) && done() })
	if r.waiting.Add(-1) == 0 && r.ctx.Err() == nil {
		r.log.Info("resumed: the disk has room again")
	}
}

// await asks each second whether something has happened, and returns false if the context ends first.
func (r *Room) await(happened func() bool) bool {
	for {
		select {
		case <-r.ctx.Done():
			return false
		case <-time.After(time.Second):
			if happened() {
				return true
			}
		}
	}
}
