package prog

import (
	"sync"

	"longtail/internal/fsimage"
)

// tolerance is how much damage the images of one call take, and still mount. A mount costs the same with one
// change as with twenty, and most changes come to nothing.
type tolerance struct {
	mu sync.Mutex
	// extra is the mean number of changes after the first.
	extra float64
	// refusals holds, by sector, its part in the mounts that have failed, less its part in the others.
	refusals map[sectorID]float64
}

type sectorID struct{ imageSize, offset int }

const (
	firstExtra, leastExtra, mostExtra = 6, 0.25, 48
	// These balance where a little over half of the mutants mount.
	afterMount, afterRefusal = 1.3, 0.72
	// A mount that works proves more than one that fails, which may have any other cause.
	mountCredit = 0.25
	// Mutants write to new places without end.
	maxKnownSectors = 1 << 14
)

func (g *Generator) toleranceOf(call *Syscall) *tolerance {
	t, ok := g.tolerances.Load(call)
	if !ok {
		t, _ = g.tolerances.LoadOrStore(call, &tolerance{extra: firstExtra, refusals: map[sectorID]float64{}})
	}
	return t.(*tolerance)
}

func sectorOf(img *fsimage.Image, offset int) sectorID {
	return sectorID{img.Size(), offset - offset%fsimage.SectorSize}
}

// NoteMount learns from whether the kernel has taken a call's changed image.
func (g *Generator) NoteMount(c *Call, mounted bool) {
	changed := map[sectorID]bool{}
	for _, offset := range c.ImageChanges() {
		changed[sectorOf(c.Image(), offset)] = true
	}
	if len(changed) == 0 {
		return
	}
	factor, blame := afterRefusal, 1/float64(len(changed))
	if mounted {
		factor = afterMount
		blame = -mountCredit
	}
	t := g.toleranceOf(c.Meta)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.extra = min(max(t.extra*factor, leastExtra), mostExtra)
	if len(t.refusals) > maxKnownSectors {
		clear(t.refusals)
	}
	for sector := range changed {
		t.refusals[sector] = max(t.refusals[sector]+blame, 0)
	}
}

// extraChanges draws how many changes a mutant gets after its first.
func (b *builder) extraChanges(t *tolerance) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return int(b.rnd.ExpFloat64()*t.extra + b.rnd.Float64())
}

// isFragile holds the more often, the more mounts a sector's changes seem to have failed.
func (b *builder) isFragile(t *tolerance, sector sectorID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return b.rnd.Float64()*(1+2*t.refusals[sector]) > 1
}
