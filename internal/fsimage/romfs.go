package fsimage

// repairRomFS makes the words of the first sector add up to 0.
func repairRomFS(img *Image) {
	checksum := be(12, 4)
	img.Set(checksum, 0)
	var sum uint64
	for at := 0; at+4 <= min(img.number(be(8, 4)), SectorSize); at += 4 {
		sum += img.Get(be(at, 4))
	}
	img.Set(checksum, -sum)
}
