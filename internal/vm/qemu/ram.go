package qemu

// RAM is a guest's physical memory. The guest may change it at any time, in any way.
type RAM struct {
	Bytes   []byte
	hasHole bool
}

// A PC keeps addresses below 4 GiB for its devices, and the rest of its RAM lies above. Where they begin depends on
// the machine and on its size, unless it is told. See pc_init1 and pc_q35_init in QEMU's hw/i386.
const (
	holeStart, holeEnd = 2 << 30, 4 << 30
	pageSize           = 4096
)

func (cfg Config) hasHole() bool { return !cfg.IsForeign() && cfg.ramBytes() > holeStart }

// Page returns the page with a frame number, counted from the start of RAM, or nil if there is none.
func (r RAM) Page(frame uint32) []byte {
	offset := int(frame) * pageSize
	if r.hasHole && offset >= holeStart {
		if offset < holeEnd {
			return nil
		}
		offset -= holeEnd - holeStart
	}
	if offset >= len(r.Bytes) {
		return nil
	}
	return r.Bytes[offset:][:pageSize]
}
