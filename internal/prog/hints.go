package prog

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"longtail/internal/fsimage"
)

// Comparison is one comparison that the kernel made, of two operands of Size bytes.
type Comparison struct {
	PC, A, B uint64
	Size     uint8
	// Const is set when A is a compile-time constant, which no argument can have supplied.
	Const bool
}

// Hint proposes to replace a value that the kernel compared with what it was compared to.
type Hint struct {
	// PC is the comparison's address, and Operand the value that it wanted.
	PC, Operand uint64
	Const       bool

	edit edit
}

// Promise is low for a small operand, which mutation would reach anyway, and for one that is no
// constant, which is mostly an address or a time.
func (h Hint) Promise() int {
	// Neighbouring bits seldom differ in small, round and negative numbers.
	rarity := bits.OnesCount64(h.Operand ^ h.Operand>>1)
	if !h.Const {
		return min(rarity, 2)
	}
	return rarity
}

// BestHints sorts hints by their promise, and returns up to limit of the best.
func BestHints(hints []Hint, limit int) []Hint {
	slices.SortStableFunc(hints, func(a, b Hint) int { return b.Promise() - a.Promise() })
	return hints[:min(len(hints), limit)]
}

// edit writes width bytes of value at an offset into a call's nth value, in walking order.
// If it has a field, it sets that in the call's image.
type edit struct {
	call, arg, offset int
	width             uint8
	field             fsimage.Field
	value             uint64
}

// Only the start of a blob is searched: headers lie there, and matches further in are mostly chance.
const maxHintedBytes = 64

func lowBytes(value uint64, width uint8) uint64 { return value & (^uint64(0) >> (64 - 8*width)) }

func swapBytes(value uint64, width uint8) uint64 { return bits.ReverseBytes64(value) >> (64 - 8*width) }

// Hints matches the comparisons that one call made against where their operands can come from: its
// arguments, the images that are mounted, and what a played device has said so far.
func (p *Prog) Hints(call int, comparisons []Comparison) (hints []Hint) {
	for i, c := range p.Calls[:call+1] {
		if img := c.Image(); img != nil {
			hints = append(hints, imageHints(i, img, comparisons)...)
		}
		if i == call || c.Meta.Attrs.RemoteCover && p.Calls[call].Meta.Attrs.RemoteCover {
			hints = append(hints, p.argumentHints(i, comparisons)...)
		}
	}
	return hints
}

func (p *Prog) argumentHints(call int, comparisons []Comparison) []Hint {
	var hints []Hint
	seen := map[edit]bool{}
	// match proposes an edit for each comparison that saw the low bytes of have, in either order.
	match := func(at edit, have uint64) {
		for _, c := range comparisons {
			width := min(c.Size, at.width)
			for side, operands := range [2][2]uint64{{c.B, c.A}, {c.A, c.B}} {
				seenByKernel, wanted := lowBytes(operands[0], width), lowBytes(operands[1], width)
				if side == 1 && c.Const || seenByKernel == wanted || !fits(operands[0], c.Size, width) ||
					!fits(operands[1], c.Size, width) {
					continue
				}
				if low := lowBytes(have, width); low != seenByKernel {
					if swapBytes(low, width) != seenByKernel {
						continue
					}
					wanted = swapBytes(wanted, width)
				}
				at.value = have - lowBytes(have, width) + wanted
				if !seen[at] {
					seen[at] = true
					hints = append(hints, Hint{PC: c.PC, Operand: operands[1], Const: c.Const, edit: at})
				}
			}
		}
	}
	index := -1
	p.Calls[call].eachArg(func(a *Arg) {
		index++
		if a.Dir == DirOut {
			return
		}
		switch t := a.Type.(type) {
		case *IntType, *FlagsType, *LenType:
			match(edit{call: call, arg: index, width: uint8(min(t.Common().Size, 8))}, a.Val)
		case *BufferType:
			for offset := 0; t.Kind == BufferBlob && offset < min(len(a.Data), maxHintedBytes); offset++ {
				var word [8]byte
				width := copy(word[:], a.Data[offset:])
				// Wider values are aligned in nearly every struct that a blob can stand for.
				width = min(1<<(bits.Len(uint(width))-1), 1<<bits.TrailingZeros(uint(offset|8)))
				match(edit{call: call, arg: index, offset: offset, width: uint8(width)},
					binary.LittleEndian.Uint64(word[:]))
			}
		}
	})
	return hints
}

// fits reports whether an operand of size bytes is a narrower value, extended with zeros or sign.
func fits(operand uint64, size, width uint8) bool {
	high := lowBytes(operand, size) >> (8*width - 1)
	return width == size || high <= 1 || high == lowBytes(^uint64(0), size)>>(8*width-1)
}

// WithHint returns a copy of p with one of its hints applied.
func (p *Prog) WithHint(hint Hint) *Prog {
	p = p.Clone()
	c, e := p.Calls[hint.edit.call], hint.edit
	a := c.nthArg(e.arg)
	if e.field.Width > 0 {
		a = c.imageData()
	}
	p.Target.change(c, a, p.Target.defaultArg, func() {
		if e.field.Width > 0 {
			img := c.Image().Clone()
			img.Set(e.field, e.value)
			img.RepairChecksums()
			a.Data = img.Deflate()
			return
		}
		if scalar, ok := a.Type.(Scalar); ok {
			a.Val = scalar.Int().Truncate(e.value)
			return
		}
		data := []byte(a.Data)
		copy(data[e.offset:], binary.LittleEndian.AppendUint64(nil, e.value)[:e.width])
		a.Data = string(data)
	})
	p.dropDanglingLinks()
	p.placePointers()
	return p
}

// nthArg returns a value by its place in walking order, or nil.
func (c *Call) nthArg(n int) (nth *Arg) {
	c.eachArg(func(a *Arg) {
		if n == 0 {
			nth = a
		}
		n--
	})
	return nth
}
