package fsimage

import "hash/crc32"

// formats lists those whose checksums would have the kernel refuse nearly every changed image.
var formats = []struct {
	magicAt int
	magic   string
	repair  func(*Image)
}{
	{1080, "\x53\xef", repairExt4},
	{0, "XFSB", repairXFS},
	{btrfsSuper + 0x40, "_BHRfS_M", repairBtrfs},
	{1024, "\x10\x20\xf5\xf2", repairF2FS},
	{1030, "\x34\x34", repairNILFS},
	{32769, "BEA01", repairUDF},
	{3, "EXFAT   ", repairExFAT},
	{0, "-rom1fs-", repairRomFS},
	{512, "EFI PART", repairGPT},
}

// RepairChecksums makes the checksums fit the content.
func (img *Image) RepairChecksums() {
	for _, format := range formats {
		if img.holds(format.magicAt, format.magic) {
			format.repair(img)
		}
	}
}

// maxBlock bounds a size that an image states for one of its structures.
const maxBlock = 64 << 10

func isBlockSize(size int) bool { return size >= SectorSize && size <= maxBlock }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// crc32c and crc32le are the kernel's functions, which invert neither the seed nor the result.
func crc32c(seed uint32, data []byte) uint32 { return ^crc32.Update(^seed, castagnoli, data) }

func crc32le(seed uint32, data []byte) uint32 { return ^crc32.Update(^seed, crc32.IEEETable, data) }

// setSum stores a checksum, little-endian.
func (img *Image) setSum(offset, width int, sum uint32) { img.Set(le(offset, width), uint64(sum)) }

// without returns a structure with zeros in the place of its checksum of 4 bytes.
func (img *Image) without(start, size, sumAt int) []byte {
	data := img.Read(start, size)
	clear(data[sumAt:][:4])
	return data
}
