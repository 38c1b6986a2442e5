package prog

import (
	"math/rand/v2"
	"slices"

	"longtail/internal/fsimage"
)

// Corrupt returns p with its first image changed, and with work on the files after its mount.
// With a nil p, it starts from one of the call's own images.
func (g *Generator) Corrupt(rnd *rand.Rand, p *Prog, call *Syscall) *Prog {
	b := g.newBuilder(rnd, nil)
	if p == nil {
		b.mount(call)
	} else {
		b = g.newBuilder(rnd, p.Clone().Calls)
	}
	at := slices.IndexFunc(b.calls, func(c *Call) bool { return c.imageData() != nil })
	if at < 0 {
		return b.finish(nil)
	}
	mount := b.calls[at]
	data := mount.imageData()
	// A sound image has bugs behind it too, and they are the ones that get fixed first.
	if !b.oneIn(10) {
		b.target.change(mount, data, b.arg, func() { data.Data = b.mutateImage(data.Data, g.toleranceOf(mount.Meta)) })
	}
	if mount.Meta.CallName == mountImage {
		b.workOnFiles(mount)
	}
	return b.finish(nil)
}

// mount appends a call that takes an image. A bad pointer or directory would waste the image, and all the work on it.
func (b *builder) mount(call *Syscall) {
	b.tame = !b.oneIn(4)
	defer func() { b.tame = false }()
	for _, a := range b.call(call).Args {
		if isFilename(a.Type) && len(a.Inner) > 0 {
			a.Inner[0].Data = "./file0\x00"
		}
	}
}

// With as many changes as this, hardly anything of a file system works.
const maxImageChanges = 100

// mutateImage changes one number and, away from the places that would stop the mount, as many more as it may
// tolerate.
func (b *builder) mutateImage(data string, t *tolerance) string {
	img, _ := fsimage.Inflate(data)
	shapes, compared := img.Shapes(), b.compared.of(img)
	if len(shapes) == 0 {
		return data
	}
	img = img.Clone()
	change := func(field fsimage.Field) { img.Set(field, b.fieldValue(img, field, shapes)) }
	change(b.imageField(img, shapes, compared))
	for left, draws := min(b.extraChanges(t), maxImageChanges), 0; left > 0 && draws < 4*maxImageChanges; draws++ {
		if field := b.imageField(img, shapes, compared); !b.isFragile(t, sectorOf(img, field.Offset)) {
			change(field)
			left--
		}
	}
	img.RepairChecksums()
	return img.Deflate()
}

// imageField picks a number to change, mostly at or near one that the kernel has compared.
func (b *builder) imageField(img *fsimage.Image, shapes [][]int, compared []fsimage.Field) fsimage.Field {
	switch roll := b.rnd.IntN(10); {
	case len(compared) > 0 && roll < 3:
		return pick(b.rnd, compared)
	case len(compared) > 0 && roll < 6:
		// The rest of that structure is read too, and what is not compared is not checked.
		const reach = 48
		return b.fieldAt(img, pick(b.rnd, compared).Offset-reach+b.rnd.IntN(2*reach))
	}
	return b.fieldAt(img, b.nearContent(img, pick(b.rnd, pick(b.rnd, shapes))))
}

// nearContent returns an offset in a sector, mostly at or next to a byte that is not 0.
func (b *builder) nearContent(img *fsimage.Image, sector int) int {
	var used []int
	for i, value := range img.Read(sector, fsimage.SectorSize) {
		addIf(&used, i, value != 0)
	}
	if len(used) == 0 {
		return sector
	}
	// Headers come first.
	offset := sector + used[min(b.rnd.IntN(len(used)), b.rnd.IntN(2*len(used)))]
	if b.oneIn(3) {
		offset += b.rnd.IntN(32) - 16
	}
	return offset
}

var fieldWidths = []int{1, 1, 2, 2, 4, 4, 4, 8}

// fieldAt guesses at the number that holds a byte. Most are small, which tells their byte order.
func (b *builder) fieldAt(img *fsimage.Image, offset int) fsimage.Field {
	width := pick(b.rnd, fieldWidths)
	little := fsimage.Field{Offset: max(offset-offset%width, 0), Width: width}
	big := fsimage.Field{Offset: little.Offset, Width: width, BigEndian: true}
	if img.Get(big) < img.Get(little) || img.Get(little) == 0 && b.oneIn(3) {
		return big
	}
	return little
}

func (b *builder) fieldValue(img *fsimage.Image, field fsimage.Field, shapes [][]int) uint64 {
	old := img.Get(field)
	switch b.rnd.IntN(10) {
	case 0:
		return 0
	case 1:
		return ^uint64(0) >> b.rnd.IntN(2) >> (64 - 8*field.Width)
	case 2:
		// An index or a shift that is too large by far, and yet passes a check for a special value.
		return b.rnd.Uint64() >> (63 - b.rnd.IntN(8*field.Width))
	case 3:
		// A neighbour's value gives two structures one block, or makes a loop.
		other := field
		other.Offset += field.Width * (b.rnd.IntN(32) - 16)
		if b.oneIn(2) {
			other.Offset = pick(b.rnd, pick(b.rnd, shapes)) + field.Offset%fsimage.SectorSize
		}
		if value := img.Get(other); value != old {
			return value
		}
	}
	return b.nudge(old, 8*uint64(field.Width))
}
