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

// checksums writes the instructions that compute a call's checksums. Higher addresses go first,
// since an outer checksum covers the inner ones.
func (e *encoder) checksums(c *Call) {
	type checksum struct{ field, covered *Arg }
	var checksums []checksum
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
				checksums = append(checksums, checksum{a, covered.arg})
			}
		case *StructType:
			// Descriptions mark an IP header by these two fields.
			src, _ := c.field(a, "src_ip")
			dst, _ := c.field(a, "dst_ip")
			if src != nil && dst != nil && (source == nil || isIPHeader(t)) {
				source, destination = src, dst
			}
		}
	})
	slices.SortFunc(checksums, func(a, b checksum) int { return cmp.Compare(addresses[b.field], addresses[a.field]) })
	memory := func(a *Arg) { e.put(chunkMemory, addresses[a], a.Size()) }
	for _, sum := range checksums {
		const inet = 0
		e.put(opCopyIn, addresses[sum.field], argChecksum, sum.field.Size(), inet)
		t, length := sum.field.Type.(*CsumType), sum.covered.Size()
		if !t.Pseudo || source == nil {
			e.put(1)
			memory(sum.covered)
			continue
		}
		e.put(5)
		memory(source)
		memory(destination)
		if protocol := uint8(t.Protocol); source.Size() == 4 {
			e.put(chunkConst, uint64(bits.ReverseBytes16(uint16(protocol))), 2, chunkConst, uint64(bits.ReverseBytes16(uint16(length))), 2)
		} else {
			e.put(chunkConst, uint64(bits.ReverseBytes32(uint32(length))), 4, chunkConst, uint64(bits.ReverseBytes32(uint32(protocol))), 4)
		}
		memory(sum.covered)
	}
}

// isIPHeader picks the real header in syzkaller's packets, where other structs have such fields too.
func isIPHeader(t Type) bool {
	name := templateName(t)
	return name == "ipv4_header" || name == "ipv6_packet_t"
}
