package prog

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Reserved fields must be 0, and sizes and counts small.
var tameIntegers = []uint64{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 4, 8, 16, 4096}

// integer favours small numbers and the edges of widths, where kernel checks sit.
func (b *builder) integer(bits uint64) uint64 {
	switch roll := b.rnd.IntN(100); {
	case b.sparse && roll < 90:
		return 0
	case b.tame:
		return pick(b.rnd, tameIntegers)
	case roll < 15:
		return 0
	case roll < 45:
		return b.rnd.Uint64N(10)
	case roll < 58:
		return b.rnd.Uint64N(256)
	case roll < 65:
		return b.rnd.Uint64N(1 << 16)
	case roll < 82:
		return 1<<b.rnd.Uint64N(bits) + b.rnd.Uint64N(3) - 1
	case roll < 88:
		return -(1 + b.rnd.Uint64N(4))
	case roll < 93:
		return 1<<(bits-1) - b.rnd.Uint64N(2)
	}
	return b.rnd.Uint64()
}

func (b *builder) scalar(typ Scalar) uint64 {
	common := typ.Int()
	switch t := typ.(type) {
	case *ConstType:
		return t.Value
	case *ProcType:
		return b.rnd.Uint64N(t.PerProc)
	case *FlagsType:
		return common.Truncate(b.flags(t))
	case *IntType:
		if !t.Ranged || b.wild(60) {
			return common.Truncate(b.integer(common.Bits()))
		}
		step := max(t.Step, 1)
		steps := (t.Max - t.Min) / step
		index := b.integer(common.Bits())
		if b.oneIn(10) {
			index = steps
		} else if index > steps || b.oneIn(2) && steps != ^uint64(0) {
			index = b.rnd.Uint64N(steps + 1)
		}
		return common.Truncate(t.Min + index*step)
	}
	return 0
}

func (b *builder) flags(t *FlagsType) uint64 {
	switch roll := b.rnd.IntN(100); {
	case b.tame && (roll < 50 && t.Bitmask || roll < 10):
		return 0
	case b.tame:
		return pick(b.rnd, t.Values)
	case roll < 2:
		return b.integer(t.Bits())
	case roll < 6 || t.Bitmask && roll < 25:
		return 0
	case roll < 55 || !t.Bitmask && roll < 88:
		return pick(b.rnd, t.Values)
	}
	value := pick(b.rnd, t.Values)
	for more := true; more; more = b.oneIn(2) {
		value |= pick(b.rnd, t.Values)
	}
	return value
}

// maxBlob is a little over the size at which pipes and datagrams change their behaviour.
const maxBlob = 68 << 10

func (b *builder) blobLen(t *BufferType) uint64 {
	var size uint64
	switch roll := b.rnd.IntN(200); {
	case roll < 8 || b.exhausted():
	case b.tame:
		size = 4 << b.rnd.IntN(7)
	case roll < 140:
		size = 1 + b.rnd.Uint64N(64)
	case roll < 185:
		size = b.rnd.Uint64N(512)
	case roll < 199:
		size = 4096 + b.rnd.Uint64N(3) - 1
	default:
		size = b.rnd.Uint64N(maxBlob)
	}
	if t.Ranged {
		return t.MinLen + size%(t.MaxLen-t.MinLen+1)
	}
	return size
}

// Past this many bytes a blob is zeros: their content rarely matters, and text stays readable.
const maxRandomBytes = 256

func (b *builder) blob(size uint64) string {
	data := make([]byte, 0, maxRandomBytes+8)
	for structured := b.oneIn(2); uint64(len(data)) < min(size, maxRandomBytes); {
		if structured {
			data = binary.LittleEndian.AppendUint32(data, uint32(b.integer(32)))
		} else {
			data = binary.LittleEndian.AppendUint64(data, b.rnd.Uint64())
		}
	}
	return resize(string(data), size)
}

func (b *builder) buffer(a *Arg, t *BufferType) {
	if a.Dir == DirOut {
		a.Val = t.Size
		if t.Varlen {
			a.Val = b.blobLen(t)
		}
		return
	}
	switch t.Kind {
	case BufferFilename:
		a.Data = t.terminate(b.filename())
	case BufferGlob:
		if paths := b.globs[t.Source]; len(paths) > 0 {
			a.Data = t.terminate(pick(b.rnd, paths))
		}
	case BufferString:
		if choice, ok := b.proven(t); ok && slices.Contains(t.Values, choice.Data) {
			a.Data = choice.Data
		} else if len(t.Values) > 0 {
			a.Data = pick(b.rnd, t.Values)
		} else {
			a.Data = t.terminate(b.text())
		}
	case BufferCompressed:
		// A random image is never valid; these come from seeds, or from Syscall.Images.
	default:
		a.Data = b.blob(b.blobLen(t))
	}
	if !t.Varlen {
		a.Data = resize(a.Data, t.Size)
	}
}

func (t *BufferType) terminate(text string) string {
	if t.NoZero {
		return text
	}
	return text + "\x00"
}

// filename draws from few names, so that calls meet at the same files.
func (b *builder) filename() string {
	name := "."
	if len(b.files) > 0 && (b.tame || !b.oneIn(4)) {
		name, _, _ = strings.Cut(pick(b.rnd, b.files), "\x00")
		if !b.oneIn(6) || name == "" {
			return name
		}
	}
	switch roll := b.rnd.IntN(100); {
	case roll < 10:
		return name
	case b.tame:
	case roll < 12:
		return ""
	case roll < 14:
		return name + "/" + strings.Repeat("a", pick(b.rnd, []int{40, 255, 256}))
	case roll < 17:
		return name + "/file0/../file0"
	}
	return fmt.Sprintf("%s/file%d", name, b.rnd.IntN(2))
}

var textPieces = []string{"a", "lt", "0", "1", "-1", "/", ".", ":", ",", "=", " ", "\n", "%", "*", "#", "\xff"}

func (b *builder) text() string {
	if len(b.texts) > 0 && b.oneIn(2) {
		return strings.TrimSuffix(pick(b.rnd, b.texts), "\x00")
	}
	var text string
	for !b.oneIn(4) {
		text += pick(b.rnd, textPieces)
	}
	return text
}
