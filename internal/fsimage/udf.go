package fsimage

// repairUDF mends the tag of every descriptor that starts a block, as ECMA-167 has it in part 3, 7.2.
func repairUDF(img *Image) {
	const tagSize, fileIdentifier = 16, 257
	for _, start := range img.Sectors() {
		kind, version := img.number(le(start, 2)), img.number(le(start+2, 2))
		if kind > 9 && kind < 256 || kind > 266 || kind == fileIdentifier || version != 2 && version != 3 {
			continue
		}
		img.setSum(start+8, 2, uint32(crcITU(img.Read(start+tagSize, img.number(le(start+10, 2))))))
		img.setSum(start+4, 1, 0)
		var sum uint32
		for _, b := range img.Read(start, tagSize) {
			sum += uint32(b)
		}
		img.setSum(start+4, 1, sum)
	}
}

func crcITU(data []byte) (crc uint16) {
	for _, b := range data {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc
}
