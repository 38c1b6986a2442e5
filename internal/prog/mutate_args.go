package prog

import (
	"encoding/binary"
	"slices"
)

// appeal says how likely a value is to be changed, relative to the others of its call.
func appeal(a *Arg) int {
	switch t := a.Type.(type) {
	case *BufferType:
		switch {
		case t.Kind == BufferCompressed:
			// Beside the few other values of a mount, an image has very much to change.
			return min(len(a.Data), 50)
		case len(t.Values) == 1, !t.Varlen && (t.Size == 0 || a.Dir == DirOut):
			return 0
		case a.Dir == DirOut:
			return 4
		}
		return 8
	case *PtrType:
		if t.Optional || a.IsSpecial() {
			return 5
		}
		return 1
	case *ArrayType:
		if t.fixedCount() {
			return 0
		}
		return 8
	case *UnionType:
		if t.Conditional {
			return 0
		}
		return 10
	case *VmaType:
		return 6
	case *StructType:
		if specialStructs[t.Name] != nil && isPlaceholder(a.field("name")) {
			return 10
		}
		return 0
	case *ConstType, *CsumType:
		return 0
	}
	if a.Dir == DirOut {
		return 0
	}
	switch a.Type.(type) {
	case *LenType, *ProcType:
		return 2
	case *ResourceType:
		return 4
	}
	return 10
}

func (c *Call) mutable() bool {
	total := 0
	c.eachArg(func(a *Arg) { total += appeal(a) })
	return total > 0
}

// A value with few choices is often drawn again, and running the same program is a waste.
const maxMutationTries = 5

// mutateCall changes values of a call that follows those built so far.
func (b *builder) mutateCall(c *Call) {
	b.budget = valuesPerCall / 2
	b.depth = 0
	for tries, changed := 0, false; !changed && tries < maxMutationTries || b.oneIn(3); tries++ {
		var chosen *Arg
		total := 0
		c.eachArg(func(a *Arg) {
			weight := appeal(a)
			total += weight
			if weight > 0 && b.rnd.IntN(total) < weight {
				chosen = a
			}
		})
		if chosen == nil {
			return
		}
		old := *chosen
		b.target.change(c, chosen, b.arg, func() { b.mutateArg(chosen) })
		changed = changed || old.Data != chosen.Data || old.Source != chosen.Source || old.Aux != chosen.Aux ||
			old.Val != chosen.Val && !chosen.unplaced || len(old.Inner) != len(chosen.Inner)
	}
}

// change runs edit, which alters a, and then mends what depends on it. Lengths that were wrong on
// purpose stay so, unless the size of something has changed.
func (t *Target) change(c *Call, a *Arg, build func(Type, Dir) *Arg, edit func()) {
	var pointer *Arg
	c.walk(func(each *Arg, at place) {
		if each == a {
			pointer = at.pointer
		}
	})
	size := a.Size()
	edit()
	if pointer != nil && a.Size() > size {
		pointer.unplaced = true
	}
	if formOf(a.Type) != formNumber {
		c.assignLengths(nil)
	}
	t.mend(c, build)
}

func (b *builder) mutateArg(a *Arg) {
	switch t := a.Type.(type) {
	case *ResourceType:
		b.resource(a, t)
	case *LenType:
		a.Val = t.Truncate(b.nudge(a.Val, t.Bits()))
	case *IntType:
		if b.oneIn(2) || t.Ranged && !b.oneIn(8) {
			a.Val = b.scalar(t)
		} else {
			a.Val = t.Truncate(b.nudge(a.Val, t.Bits()))
		}
	case *FlagsType:
		if b.oneIn(3) || !t.Bitmask && b.oneIn(2) {
			a.Val = b.scalar(t)
		} else {
			a.Val = t.Truncate(a.Val ^ pick(b.rnd, t.Values))
		}
	case *BufferType:
		switch {
		case t.Kind == BufferCompressed:
			a.Data = b.mutateImage(a.Data, &tolerance{extra: 1})
		case t.Kind != BufferBlob && t.Kind != BufferText || a.Dir == DirOut || b.oneIn(6):
			b.buffer(a, t)
		default:
			a.Data = b.mutateBlob(a.Data, t)
		}
	case *ArrayType:
		b.mutateArray(a, t)
	default:
		*a = *b.arg(a.Type, a.Dir)
	}
}

func (b *builder) nudge(value, bits uint64) uint64 {
	switch b.rnd.IntN(4) {
	case 0:
		return value + 1 + b.rnd.Uint64N(4)
	case 1:
		return value - 1 - b.rnd.Uint64N(4)
	case 2:
		return value ^ 1<<b.rnd.Uint64N(bits)
	}
	return b.integer(bits)
}

// nudgeAt changes an aligned number, of any width, that holds a byte.
func (b *builder) nudgeAt(data []byte, at int) {
	width := 1 << b.rnd.IntN(4)
	at -= at % width
	var word [8]byte
	copy(word[:width], data[at:])
	binary.LittleEndian.PutUint64(word[:], b.nudge(binary.LittleEndian.Uint64(word[:]), uint64(width)*8))
	copy(data[at:], word[:width])
}

// Generations of growth would otherwise make arrays of any length.
const maxArrayLen = 64

func (b *builder) mutateArray(a *Arg, t *ArrayType) {
	count, most := uint64(len(a.Inner)), uint64(maxArrayLen)
	if t.Ranged {
		most = t.MaxLen
	}
	if count > t.MinLen && (count >= most || b.oneIn(3)) {
		i := b.rnd.IntN(len(a.Inner))
		a.Inner = slices.Delete(a.Inner, i, i+1)
	} else if count < most {
		a.Inner = slices.Insert(a.Inner, b.rnd.IntN(len(a.Inner)+1), b.arg(t.Elem, a.Dir))
	}
}

func (b *builder) mutateBlob(old string, t *BufferType) string {
	data := []byte(old)
	for more := true; more; more = b.oneIn(2) {
		at := b.rnd.IntN(min(len(data), maxRandomBytes) + 1)
		switch roll := b.rnd.IntN(6); {
		case at == len(data) || roll == 0 && t.Varlen:
			data = slices.Insert(data, at, []byte(b.blob(1+b.rnd.Uint64N(16)))...)
		case roll == 1 && t.Varlen:
			data = slices.Delete(data, at, min(at+1+b.rnd.IntN(16), len(data)))
		default:
			b.nudgeAt(data, at)
		}
	}
	size := min(uint64(len(data)), max(uint64(len(old)), maxBlob))
	if t.Ranged {
		size = min(max(uint64(len(data)), t.MinLen), t.MaxLen)
	}
	return resize(string(data), size)
}
