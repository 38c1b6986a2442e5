package prog

import (
	"encoding/binary"
	"fmt"
	"sync"
)

// Instructions and argument kinds of syzkaller's exec encoding, which both executors read.
const (
	opEnd = ^uint64(iota)
	opCopyIn
	opCopyOut
	opProps
)

const (
	argConst = iota
	argAddr32
	argAddr64
	argResult
	argData
	argChecksum
)

const (
	noSlot       = ^uint64(0)
	readableData = 1 << 63
	maxSlots     = 1000
	// MaxEncodedSize is the most that an executor accepts.
	MaxEncodedSize = 4 << 20
)

type encoder struct {
	target *Target
	out    []byte
	used   map[*Arg]bool
	slots  map[*Arg]uint64
	stores
}

// encoders keeps their memory, since every program that runs is encoded.
var encoders = sync.Pool{New: func() any { return &encoder{used: map[*Arg]bool{}, slots: map[*Arg]uint64{}} }}

func (e *encoder) release() {
	clear(e.used)
	clear(e.slots)
	e.out = nil
	encoders.Put(e)
}

// Encode appends the program to dst in the exec encoding. callWord gives the non-negative number
// by which the executor knows a call.
func (p *Prog) Encode(dst []byte, callWord func(*Syscall) uint64) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer e.release()
	e.target = p.Target
	e.out = dst
	p.markUsedSources(e.used)
	e.put(uint64(len(p.Calls)))
	for _, c := range p.Calls {
		e.call(c, callWord(c.Meta))
	}
	e.put(opEnd)
	if size := len(e.out) - len(dst); size > MaxEncodedSize {
		return dst, fmt.Errorf("the program encodes to %d bytes, over the limit of %d", size, MaxEncodedSize)
	}
	if len(e.slots) > maxSlots {
		return dst, fmt.Errorf("the program uses %d results, over the limit of %d", len(e.slots), maxSlots)
	}
	return e.out, nil
}

func (e *encoder) put(values ...uint64) {
	out := e.out
	for _, value := range values {
		out = binary.AppendVarint(out, int64(value))
	}
	e.out = out
}

func (e *encoder) newSlot(a *Arg) uint64 {
	slot := uint64(len(e.slots))
	e.slots[a] = slot
	return slot
}

// output is a result that the kernel leaves in memory.
type output struct {
	arg     *Arg
	address uint64
}

// stores is the memory for going through one call after another.
type stores struct {
	parents [16]*Arg
	outputs []output
}

// eachStore visits the values to put in memory before a call, and returns the used ones to read after it.
// Those last until the next call.
func (s *stores) eachStore(c *Call, used map[*Arg]bool, store func(*Arg, place)) []output {
	s.outputs = s.outputs[:0]
	c.walkIn(s.parents[:0], func(a *Arg, at place) {
		if at.pointer == nil {
			return
		}
		switch a.Type.(type) {
		case *StructType, *UnionType, *ArrayType:
			return
		case *ResourceType:
			if a.isSource() && used[a] {
				s.outputs = append(s.outputs, output{a, at.address()})
			}
		}
		if (a.Dir != DirOut || isPointer(a)) && a.Size() != 0 {
			store(a, at)
		}
	})
	return s.outputs
}

func (e *encoder) checksum(sum checksum) {
	const inet = 0
	e.put(opCopyIn, sum.address, argChecksum, sum.size, inet, uint64(len(sum.chunks)))
	for _, part := range sum.chunks {
		e.put(part.kind, part.operand, part.size)
	}
}

func (e *encoder) call(c *Call, word uint64) {
	outputs := e.eachStore(c, e.used, func(a *Arg, at place) {
		e.put(opCopyIn, at.address())
		e.arg(a)
	})
	if e.target.usage(c.Meta).checksums {
		for _, sum := range c.checksums() {
			e.checksum(sum)
		}
	}
	if c.Props != (Props{}) {
		var async uint64
		if c.Props.Async {
			async = 1
		}
		e.put(opProps, uint64(c.Props.FailNth), async, uint64(c.Props.Rerun))
	}
	slot := noSlot
	if e.used[c.Ret] {
		slot = e.newSlot(c.Ret)
	}
	e.put(word, slot, uint64(len(c.Args)))
	for _, a := range c.Args {
		e.arg(a)
	}
	for _, out := range outputs {
		e.put(opCopyOut, e.newSlot(out.arg), out.address, out.arg.Size())
	}
}

func (e *encoder) arg(a *Arg) {
	switch t := a.Type.(type) {
	case *PtrType, *VmaType:
		kind, address := uint64(argAddr64), a.Val
		if a.Size() == 4 {
			kind = argAddr32
		}
		if a.IsSpecial() {
			address = specialPointers[a.Val] - e.target.DataOffset
		}
		e.put(kind, address)
	case *BufferType:
		length := uint64(len(a.Data))
		if t.isText() {
			length |= readableData
		}
		e.put(argData, length)
		e.out = append(e.out, a.Data...)
	case Scalar:
		e.scalar(a, t.Int())
	}
}

func (e *encoder) scalar(a *Arg, t *IntCommon) {
	meta, value := t.Size|uint64(t.Format)<<8, a.Val
	if a.Source != nil {
		e.put(argResult, meta, e.slots[a.Source], a.Aux, a.Val, a.Type.(*ResourceType).Resource.Values[0])
		return
	}
	if proc, ok := a.Type.(*ProcType); ok && value == everyProc {
		value = 0
	} else if ok {
		meta |= proc.PerProc << 32
		value = proc.Start + value
	}
	e.put(argConst, meta|t.BitOffset<<16|t.BitLength<<24, value)
}
