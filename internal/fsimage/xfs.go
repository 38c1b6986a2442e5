package fsimage

// repairXFS needs no walk: in version 5, every structure starts with a magic number.
// The offsets are those of the kernel's fs/xfs/libxfs/xfs_format.h and xfs_da_format.h.
func repairXFS(img *Image) {
	block, sector, inode := img.number(be(4, 4)), img.number(be(102, 2)), img.number(be(104, 2))
	directory := block << img.number(be(192, 1))
	if img.number(be(100, 2))&0xf != 5 {
		return
	}
	const quotaSize = 136
	kinds := []struct {
		magicAt     int
		magics      []string
		size, sumAt int
	}{
		{0, []string{"XFSB"}, sector, 224},
		{0, []string{"XAGF"}, sector, 216},
		{0, []string{"XAGI"}, sector, 312},
		{0, []string{"XAFL"}, sector, 32},
		{0, []string{"AB3B", "AB3C", "IAB3", "FIB3", "RMB3", "R3FC"}, block, 52},
		{0, []string{"BMA3"}, block, 64},
		{0, []string{"XDB3", "XDD3", "XDF3"}, directory, 4},
		{0, []string{"XSLM", "XARM"}, block, 12},
		{8, []string{"\x3d\xf1\x00\x00", "\x3d\xff\x00\x00", "\x3e\xbe\x00\x00"}, directory, 12},
		{8, []string{"\x3b\xee\x00\x00"}, block, 12},
	}
	repair := func(start, size, sumAt int) {
		if size >= sumAt+4 && size <= maxBlock {
			img.setSum(start+sumAt, 4, ^crc32c(^uint32(0), img.without(start, size, sumAt)))
		}
	}
	for _, start := range img.Sectors() {
		head := string(img.Read(start, 12))
		for _, kind := range kinds {
			for _, magic := range kind.magics {
				if head[kind.magicAt:][:4] == magic {
					repair(start, kind.size, kind.sumAt)
				}
			}
		}
		if head[:2] == "IN" && head[4] == 3 {
			repair(start, inode, 100)
		}
		for at := 0; isBlockSize(block) && start%block == 0 && at+quotaSize <= block &&
			img.holds(start+at, "DQ\x01"); at += quotaSize {
			repair(start+at, quotaSize, 108)
		}
	}
}
