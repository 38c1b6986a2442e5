package fsimage

// repairNILFS mends both superblocks and every log. See the kernel's include/uapi/linux/nilfs2_ondisk.h.
func repairNILFS(img *Image) {
	const super, summaryMagic, hasSuperRoot, maxLogBlocks = 1024, "\x11\xfa\xaf\x1e", 4, 64
	seed, blockSize := uint32(img.Get(le(super+12, 4))), 1024<<img.number(le(super+20, 4))
	for _, start := range []int{super, img.size&^0xfff - 0x1000} {
		if size := img.number(le(start+8, 2)); size >= 20 && size <= 1024 {
			img.setSum(start+16, 4, crc32le(uint32(img.Get(le(start+12, 4))), img.without(start, size, 16)))
		}
	}
	// Each of these checksums covers what follows it.
	repair := func(sumAt, end int) {
		if size := end - sumAt - 4; size > 0 && size <= maxLogBlocks*blockSize {
			img.setSum(sumAt, 4, crc32le(seed, img.Read(sumAt+4, size)))
		}
	}
	for _, start := range img.Sectors() {
		if !isBlockSize(blockSize) || start%blockSize != 0 || !img.holds(start+8, summaryMagic) {
			continue
		}
		end := start + img.number(le(start+40, 4))*blockSize
		if root := end - blockSize; img.number(le(start+14, 2))&hasSuperRoot != 0 {
			repair(root, root+img.number(le(root+4, 2)))
		}
		repair(start+4, start+img.number(le(start+48, 4)))
		repair(start, end)
	}
}
