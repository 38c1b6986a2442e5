package fsimage

// repairF2FS mends both superblocks, and both ends of both checkpoints. See the kernel's include/linux/f2fs_fs.h.
func repairF2FS(img *Image) {
	const seed, super, blockSize, segmentSize = 0xf2f52010, 1024, 4096, 2 << 20
	for _, start := range []int{super, blockSize + super} {
		if sumAt := img.number(le(start+32, 4)); sumAt > 0 && sumAt < blockSize-super {
			img.setSum(start+sumAt, 4, crc32le(seed, img.Read(start, sumAt)))
		}
	}
	first := img.number(le(super+76, 4)) * blockSize
	for _, pack := range []int{first, first + segmentSize} {
		for _, start := range []int{pack, pack + (img.number(le(pack+136, 4))-1)*blockSize} {
			sumAt := img.number(le(start+164, 4))
			if sumAt == 0 || sumAt > blockSize-4 {
				continue
			}
			block := img.Read(start, blockSize)
			img.setSum(start+sumAt, 4, crc32le(crc32le(seed, block[:sumAt]), block[sumAt+4:]))
		}
	}
}
