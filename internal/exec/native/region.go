package native

import (
	"errors"
	"unsafe"

	"longtail/internal/vm/qemu"
)

// region is memory that is contiguous to the guest's executor and scattered over the guest's RAM.
type region [][]byte

var errBadFrame = errors.New("the executor named a page outside the guest's memory")

func newRegion(ram qemu.RAM, frames []uint32) (region, error) {
	pages := make(region, len(frames))
	for i, frame := range frames {
		pages[i] = ram.Page(frame)
		if pages[i] == nil {
			return nil, errBadFrame
		}
	}
	return pages, nil
}

func (r region) size() int { return len(r) * pageSize }

func (r region) read(to []byte, offset int) {
	for len(to) > 0 {
		n := copy(to, r[offset/pageSize][offset%pageSize:])
		to = to[n:]
		offset += n
	}
}

func (r region) write(from []byte, offset int) {
	for len(from) > 0 {
		n := copy(r[offset/pageSize][offset%pageSize:], from)
		from = from[n:]
		offset += n
	}
}

// head returns the start of a region as a T, which must fit a page.
func head[T any](r region) *T { return (*T)(unsafe.Pointer(&r[0][0])) }

// bytesOf returns the memory of values, which must hold no pointers.
func bytesOf[T any](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}

func bytesAt[T any](value *T) []byte { return bytesOf(unsafe.Slice(value, 1)) }
