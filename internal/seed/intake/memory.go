package intake

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"longtail/internal/prog"
)

// A parsed program can take a hundred times its text, and a line can ask for buffers of 32 MiB. So seeds are
// parsed one at a time, and large ones run few at a time.
const (
	seedMemory = 64 << 20
	// bytesPerValue is about the size of a prog.Arg, which takes as little as two bytes to write.
	bytesPerValue = 100
)

var (
	parsingSeed sync.Mutex
	seedsInHand = semaphore.NewWeighted(seedMemory)
)

// reserve waits until so many bytes of seeds' memory are free, or all of it. Each holder ends with its run.
func reserve(size int) (release func()) {
	weight := int64(min(size, seedMemory))
	_ = seedsInHand.Acquire(context.Background(), weight)
	return func() { seedsInHand.Release(weight) }
}

func footprint(args []*prog.Arg) (size int) {
	for _, arg := range args {
		size += bytesPerValue + len(arg.Data) + footprint(arg.Inner)
	}
	return size
}

// holdSeed returns a program once there is memory to keep it in, until release.
func holdSeed(parse func() (*prog.Prog, error)) (p *prog.Prog, release func(), err error) {
	parsingSeed.Lock()
	defer parsingSeed.Unlock()
	p, err = parse()
	if err != nil {
		return nil, func() {}, err
	}
	size := 0
	for _, call := range p.Calls {
		size += footprint(call.Args)
	}
	return p, reserve(size), nil
}
