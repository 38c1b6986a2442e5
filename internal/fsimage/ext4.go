package fsimage

import "encoding/binary"

// The offsets are those of the kernel's Documentation/filesystems/ext4.
const (
	ext4Super = 1024

	ext4MetadataChecksums = 0x400
	ext4Is64Bit           = 0x80
	ext4HasSeed           = 0x2000
	ext4ExtentMagic       = "\x0a\xf3"
	ext4DirectoryTail     = "\x00\x00\x00\x00\x0c\x00\x00\xde"

	// Real images here are far smaller; a corrupt one must not take long.
	ext4MaxGroups, ext4MaxInodes, ext4MaxVisits = 16, 1024, 4096
)

type ext4 struct {
	*Image
	blockSize, inodeSize, inodesPerGroup int
	seed                                 uint32
	visits                               int
}

func le32(value int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(value)) }

func repairExt4(img *Image) {
	super := func(offset, width int) int { return img.number(le(ext4Super+offset, width)) }
	if super(0x64, 4)&ext4MetadataChecksums == 0 {
		return
	}
	img.setSum(ext4Super+0x3fc, 4, crc32c(^uint32(0), img.Read(ext4Super, 0x3fc)))
	fs := &ext4{
		Image: img, blockSize: 1024 << super(0x18, 4), inodeSize: super(0x58, 2), inodesPerGroup: super(0x28, 4),
	}
	fs.seed = crc32c(^uint32(0), img.Read(ext4Super+0x68, 16))
	if super(0x60, 4)&ext4HasSeed != 0 {
		fs.seed = uint32(super(0x270, 4))
	}
	descriptorSize := 32
	if super(0x60, 4)&ext4Is64Bit != 0 {
		descriptorSize = super(0xfe, 2)
	}
	if !isBlockSize(fs.blockSize) || fs.inodeSize < 128 || fs.inodesPerGroup == 0 || descriptorSize < 32 {
		return
	}
	descriptors := (ext4Super/fs.blockSize + 1) * fs.blockSize
	for group := range min(super(0, 4)/fs.inodesPerGroup, ext4MaxGroups) {
		fs.group(group, descriptors+group*descriptorSize, descriptorSize, super(0x24, 4))
	}
}

// block returns the place of the block whose number lies at an offset.
func (fs *ext4) block(at int) int { return fs.number(le(at, 4)) * fs.blockSize }

func (fs *ext4) group(number, descriptor, size, clusters int) {
	const inodesUnused, blocksUnused = 1, 2
	bitmap := func(unusedFlag, pointerAt, sumAt, bits int) {
		if fs.number(le(descriptor+0x12, 2))&unusedFlag != 0 {
			return
		}
		sum := crc32c(fs.seed, fs.Read(fs.block(descriptor+pointerAt), min(bits/8, fs.blockSize)))
		fs.setSum(descriptor+sumAt, 2, sum)
		if size >= 64 {
			fs.setSum(descriptor+sumAt+0x20, 2, sum>>16)
		}
	}
	bitmap(blocksUnused, 0, 0x18, clusters)
	bitmap(inodesUnused, 4, 0x1a, fs.inodesPerGroup)
	fs.setSum(descriptor+0x1e, 2, 0)
	fs.setSum(descriptor+0x1e, 2, crc32c(crc32c(fs.seed, le32(number)), fs.Read(descriptor, size)))
	for i := range min(fs.inodesPerGroup, ext4MaxInodes) {
		fs.inode(number*fs.inodesPerGroup+i+1, fs.block(descriptor+8)+i*fs.inodeSize)
	}
}

func (fs *ext4) inode(number, at int) {
	const typeMask, directory, directBlocks = 0xf000, 0x4000, 12
	if fs.holds(at, zeroSector[:128]) {
		return
	}
	seed := crc32c(crc32c(fs.seed, le32(number)), fs.Read(at+0x64, 4))
	hasHighHalf := fs.inodeSize > 128 && fs.number(le(at+0x80, 2)) >= 4
	store := func(sum uint32) {
		fs.setSum(at+0x7c, 2, sum)
		if hasHighHalf {
			fs.setSum(at+0x82, 2, sum>>16)
		}
	}
	store(0)
	store(crc32c(seed, fs.Read(at, fs.inodeSize)))

	if attributes := fs.block(at + 0x68); fs.holds(attributes, "\x00\x00\x02\xea") {
		placed := crc32c(fs.seed, binary.LittleEndian.AppendUint64(nil, uint64(attributes/fs.blockSize)))
		fs.setSum(attributes+0x10, 4, crc32c(placed, fs.without(attributes, fs.blockSize, 0x10)))
	}
	isDirectory := fs.number(le(at, 2))&typeMask == directory
	fs.extents(at+0x28, seed, isDirectory)
	for i := 0; isDirectory && i < directBlocks && !fs.holds(at+0x28, ext4ExtentMagic); i++ {
		fs.directoryBlock(fs.block(at+0x28+4*i), seed)
	}
}

func (fs *ext4) extents(header int, seed uint32, isDirectory bool) {
	const entrySize = 12
	if !fs.holds(header, ext4ExtentMagic) {
		return
	}
	for i := 0; i < fs.number(le(header+2, 2)) && fs.visit(); i++ {
		entry := header + entrySize*(1+i)
		if fs.number(le(header+6, 2)) == 0 {
			for j := 0; isDirectory && j < fs.number(le(entry+4, 2)) && fs.visit(); j++ {
				fs.directoryBlock(fs.block(entry+8)+j*fs.blockSize, seed)
			}
			continue
		}
		child := fs.block(entry + 4)
		tail := entrySize * (1 + fs.number(le(child+4, 2)))
		if fs.holds(child, ext4ExtentMagic) && tail < fs.blockSize {
			fs.setSum(child+tail, 4, crc32c(seed, fs.Read(child, tail)))
			fs.extents(child, seed, isDirectory)
		}
	}
}

func (fs *ext4) visit() bool {
	fs.visits++
	return fs.visits <= ext4MaxVisits
}

func (fs *ext4) directoryBlock(at int, seed uint32) {
	entries := fs.blockSize - len(ext4DirectoryTail) - 4
	if fs.holds(at+entries, ext4DirectoryTail) {
		fs.setSum(at+fs.blockSize-4, 4, crc32c(seed, fs.Read(at, entries)))
	}
}
