package fsimage

const btrfsSuper = 64 << 10

// repairBtrfs finds the superblock and the nodes of all trees by the file system's ID, which follows
// their checksum. See the kernel's include/uapi/linux/btrfs_tree.h.
func repairBtrfs(img *Image) {
	const sumSize, superSize, sumIsCRC32C = 32, 4096, 0
	id, nodeSize := string(img.Read(btrfsSuper+sumSize, 16)), img.number(le(btrfsSuper+0x94, 4))
	if img.number(le(btrfsSuper+0xc4, 2)) != sumIsCRC32C {
		return
	}
	for _, start := range img.Sectors() {
		size := nodeSize
		if start == btrfsSuper {
			size = superSize
		}
		if start%superSize == 0 && isBlockSize(size) && img.holds(start+sumSize, id) {
			img.setSum(start, 4, ^crc32c(^uint32(0), img.Read(start+sumSize, size-sumSize)))
		}
	}
}
