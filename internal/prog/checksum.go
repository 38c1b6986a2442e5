package prog

import (
	"cmp"
	"math/bits"
	"slices"
)

// Kinds of the chunks that a checksum covers.
const (
	chunkMemory = iota
	chunkConst
)

// checksum is a field to fill with the sum of some chunks.
type checksum struct {
	address, size uint64
	chunks        []checksumChunk
}

// checksumChunk is so many bytes at the operand, or of it.
type checksumChunk struct{ kind, operand, size uint64 }

// checksums returns those of a call. Higher addresses go first, since an outer checksum covers the inner ones.
func (c *Call) checksums() (sums []checksum) {
	type pending struct{ field, covered *Arg }
	var checksums []pending
	var source, destination *Arg
	addresses := map[*Arg]uint64{}
	c.walk(func(a *Arg, at place) {
		if at.pointer == nil {
			return
		}
		addresses[a] = at.address()
		switch t := a.Type.(type) {
		case *CsumType:
			if covered, ok := at.resolve(Path{t.Target}); ok && covered.arg != nil {
				checksums = append(checksums, pending{a, covered.arg})
			}
		case *StructType:
			// Descriptions mark an IP header by these two fields.
			src, dst := a.field("src_ip"), a.field("dst_ip")
			if src != nil && dst != nil && (source == nil || isIPHeader(t)) {
				source = src
				destination = dst
			}
		}
	})
	slices.SortFunc(checksums, func(a, b pending) int { return cmp.Compare(addresses[b.field], addresses[a.field]) })
	memory := func(a *Arg) checksumChunk { return checksumChunk{chunkMemory, addresses[a], a.Size()} }
	short := func(value uint64) checksumChunk {
		return checksumChunk{chunkConst, uint64(bits.ReverseBytes16(uint16(value))), 2}
	}
	long := func(value uint64) checksumChunk {
		return checksumChunk{chunkConst, uint64(bits.ReverseBytes32(uint32(value))), 4}
	}
	for _, sum := range checksums {
		t, length := sum.field.Type.(*CsumType), sum.covered.Size()
		var header []checksumChunk
		switch protocol := uint64(uint8(t.Protocol)); {
		case !t.Pseudo || source == nil:
		case source.Size() == 4:
			header = []checksumChunk{memory(source), memory(destination), short(protocol), short(length)}
		default:
			header = []checksumChunk{memory(source), memory(destination), long(length), long(protocol)}
		}
		sums = append(sums, checksum{addresses[sum.field], sum.field.Size(), append(header, memory(sum.covered))})
	}
	return sums
}

// isIPHeader picks the real header in syzkaller's packets, where other structs have such fields too.
func isIPHeader(t Type) bool {
	name := templateName(t)
	return name == "ipv4_header" || name == "ipv6_packet_t"
}
