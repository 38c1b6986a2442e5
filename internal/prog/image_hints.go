package prog

import (
	"slices"
	"sync"

	"longtail/internal/fsimage"
)

// A value that stands in more places than this, counting each way to read it, says nothing of where it came from.
const maxImageMatches = 24

// imageMatch is a number in an image that the kernel may have compared with another.
type imageMatch struct {
	field fsimage.Field
	Comparison
	wanted uint64
}

// matchImage looks for the operands of comparisons in an image.
func matchImage(img *fsimage.Image, comparisons []Comparison) (matches []imageMatch) {
	places := map[uint64][]fsimage.Field{}
	for _, c := range comparisons {
		places[c.B] = nil
		if !c.Const {
			places[c.A] = nil
		}
	}
	for field, value := range img.Numbers() {
		if found, wanted := places[value]; wanted && len(found) <= maxImageMatches {
			places[value] = append(found, field)
		}
	}
	for _, c := range comparisons {
		for side, operands := range [2][2]uint64{{c.B, c.A}, {c.A, c.B}} {
			fields := places[operands[0]]
			if c.A == c.B || side == 1 && c.Const || len(fields) > maxImageMatches {
				continue
			}
			for _, field := range fields {
				// The compiler widens a narrow number to an int before it compares it.
				if field.Width == int(c.Size) || field.Width < int(c.Size) && !hasWider(fields, field, int(c.Size)) {
					matches = append(matches, imageMatch{field, c, operands[1]})
				}
			}
		}
	}
	return matches
}

// hasWider reports whether a field is the low part of another that has up to so many bytes.
func hasWider(fields []fsimage.Field, narrow fsimage.Field, most int) bool {
	return slices.ContainsFunc(fields, func(f fsimage.Field) bool {
		holds := f.Offset <= narrow.Offset && narrow.Offset < f.Offset+f.Width
		return holds && f.BigEndian == narrow.BigEndian && f.Width > narrow.Width && f.Width <= most
	})
}

// imageHints proposes each bound that a field was compared with, and the value just past it.
func imageHints(call int, img *fsimage.Image, comparisons []Comparison) (hints []Hint) {
	seen := map[edit]bool{}
	for _, m := range matchImage(img, comparisons) {
		for _, value := range []uint64{m.wanted, m.wanted + 1} {
			e := edit{call: call, field: m.field, value: value}
			if !seen[e] && value != img.Get(m.field) {
				seen[e] = true
				hints = append(hints, Hint{PC: m.PC, Operand: m.wanted, Const: m.Const, edit: e})
			}
		}
	}
	return hints
}

// comparedFields holds, by an image's layout, the fields that the kernel has been seen to compare.
type comparedFields struct {
	mu     sync.RWMutex
	fields map[uint64][]fsimage.Field
}

const maxComparedLayouts, maxComparedFields = 1024, 1024

func (c *comparedFields) of(img *fsimage.Image) []fsimage.Field {
	layout := img.Layout()
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.fields[layout]
}

// KnowsComparisons reports whether any are known for the images of a program.
func (g *Generator) KnowsComparisons(p *Prog) bool {
	return !slices.ContainsFunc(p.Calls, func(c *Call) bool {
		img := c.Image()
		return img != nil && len(g.compared.of(img)) == 0
	})
}

// NoteComparisons learns from those of a whole program which parts of its images to mutate.
func (g *Generator) NoteComparisons(p *Prog, comparisons []Comparison) {
	for _, c := range p.Calls {
		if img := c.Image(); img != nil {
			g.compared.add(img.Layout(), matchImage(img, comparisons))
		}
	}
}

func (c *comparedFields) add(layout uint64, matches []imageMatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fields == nil || len(c.fields) >= maxComparedLayouts {
		c.fields = map[uint64][]fsimage.Field{}
	}
	fields := c.fields[layout]
	for _, m := range matches {
		if len(fields) < maxComparedFields && !slices.Contains(fields, m.field) {
			fields = append(fields, m.field)
		}
	}
	c.fields[layout] = fields
}
