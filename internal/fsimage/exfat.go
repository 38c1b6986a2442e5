package fsimage

import (
	"bytes"
	"math/bits"
)

// repairExFAT fills the twelfth sector with the checksum of those before it.
func repairExFAT(img *Image) {
	const summedSectors, flagsAt, usageAt = 11, 106, 112
	size := 1 << img.number(le(108, 1))
	if !isBlockSize(size) {
		return
	}
	var sum uint32
	for i, b := range img.Read(0, summedSectors*size) {
		if i != flagsAt && i != flagsAt+1 && i != usageAt {
			sum = bits.RotateLeft32(sum, -1) + uint32(b)
		}
	}
	img.Write(summedSectors*size, bytes.Repeat(le32(int(sum)), size/4))
}
