package fsimage

import "hash/crc32"

// repairGPT mends both headers of a GUID partition table.
func repairGPT(img *Image) {
	for _, start := range []int{SectorSize, img.size - SectorSize} {
		count, entrySize := img.number(le(start+80, 4)), img.number(le(start+84, 4))
		if entrySize > 0 && count <= maxBlock/entrySize {
			entries := img.Read(img.number(le(start+72, 4))*SectorSize, count*entrySize)
			img.setSum(start+88, 4, crc32.ChecksumIEEE(entries))
		}
		if size := img.number(le(start+12, 4)); size >= 20 && size <= SectorSize {
			img.setSum(start+16, 4, crc32.ChecksumIEEE(img.without(start, size, 16)))
		}
	}
}
