package kernel

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"longtail/internal/hostdeps"
)

// Offsets into a bzImage, from the kernel's Documentation/arch/x86/boot.rst.
const (
	setupSectorsAt  = 0x1f1
	systemSizeAt    = 0x1f4
	headerMagicAt   = 0x202
	loadFlagsAt     = 0x236
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
	headerSize      = 0x250
)

const imageCure = "pass arch/x86/boot/bzImage or arch/arm64/boot/Image of a kernel build, or leave out --kernel for the default kernel"

var errNoKernel = errors.New("not an x86-64 or arm64 Linux kernel")

// FindImage returns the bootable image that path names: the file itself, or a build directory's.
func FindImage(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("no kernel: %w; %s", err, imageCure)
	}
	if info.IsDir() {
		for _, name := range []string{"bzImage", "arch/x86/boot/bzImage", "Image", "arch/arm64/boot/Image"} {
			if _, err := os.Stat(filepath.Join(path, name)); err == nil {
				return FindImage(filepath.Join(path, name))
			}
		}
		return "", fmt.Errorf("%s is a directory with no bzImage or Image; %s", path, imageCure)
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is %w: it is no regular file; %s", path, errNoKernel, imageCure)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("no kernel: %w; make it readable", err)
	}
	defer file.Close()
	if problem := imageProblem(file, info.Size()); problem != "" {
		return "", fmt.Errorf("%s is %w: %s; %s", path, errNoKernel, problem, imageCure)
	}
	return path, nil
}

// ArchOf returns the architecture of an image that FindImage has accepted.
func ArchOf(image string) string {
	file, err := os.Open(image)
	if err != nil {
		return "amd64"
	}
	defer file.Close()
	// See the kernel's Documentation/arch/arm64/booting.rst.
	const magicAt, magic = 56, "ARM\x64"
	found := make([]byte, len(magic))
	if _, err := file.ReadAt(found, magicAt); err == nil && string(found) == magic {
		return "arm64"
	}
	return "amd64"
}

func imageProblem(file *os.File, size int64) string {
	if ArchOf(file.Name()) == "arm64" {
		return ""
	}
	if program, err := elf.NewFile(file); err == nil {
		if program.Machine != elf.EM_X86_64 || program.Section(".init.text") == nil {
			return "it is some other ELF file"
		}
		return ""
	}
	header := make([]byte, headerSize)
	if _, err := file.ReadAt(header, 0); err != nil || !isBzImage(header) {
		return "it has neither a bzImage, an Image nor an ELF header"
	}
	if header[loadFlagsAt]&1 == 0 {
		return "it is a 32-bit kernel"
	}
	if want := setupSize(header) + int64(binary.LittleEndian.Uint32(header[systemSizeAt:])-1)*16; size < want {
		return fmt.Sprintf("it is cut short, at %d of %d bytes", size, want)
	}
	return ""
}

func isBzImage(data []byte) bool {
	return len(data) >= headerSize && bytes.HasPrefix(data[headerMagicAt:], []byte("HdrS"))
}

func setupSize(header []byte) int64 { return (int64(header[setupSectorsAt]) + 1) * 512 }

// decompressors lists, by magic number, the programs that unpack a bzImage's payload.
var decompressors = map[string]hostdeps.Dep{
	"\x1f\x8b": {Name: "gzip", Package: "gzip"}, "\xfd7": {Name: "xz", Package: "xz-utils"},
	"\x28\xb5": {Name: "zstd", Package: "zstd"}, "\x02\x21": {Name: "lz4", Package: "lz4"},
	"BZ": {Name: "bzip2", Package: "bzip2"}, "\x5d\x00": {Name: "lzma", Package: "xz-utils"},
	"\x89L": {Name: "lzop", Package: "lzop"},
}

// maxRoomAhead bounds what a damaged image can have allocated.
const maxRoomAhead = 512 << 20

// unpacked returns a kernel as it is loaded: the payload of a bzImage, or any other file as it is.
func unpacked(image string) ([]byte, error) {
	data, err := os.ReadFile(image)
	if err != nil || !isBzImage(data) {
		return data, err
	}
	start := min(setupSize(data)+int64(binary.LittleEndian.Uint32(data[payloadOffsetAt:])), int64(len(data)-2))
	tool, ok := decompressors[string(data[start:start+2])]
	if !ok {
		return data, nil
	}
	if err := hostdeps.Require("unpacking "+image, tool); err != nil {
		return nil, err
	}
	// A payload ends with its unpacked size. A buffer that grew by itself would take three times that.
	var payload bytes.Buffer
	if end := start + int64(binary.LittleEndian.Uint32(data[payloadLengthAt:])); end <= int64(len(data)) {
		payload.Grow(min(int(binary.LittleEndian.Uint32(data[end-4:])), maxRoomAhead) + bytes.MinRead)
	}
	cmd := exec.Command(tool.Name, "-dc")
	cmd.Stdin = bytes.NewReader(data[start:])
	cmd.Stdout = &payload
	// Every tool complains of the bytes after the stream, having written all of it.
	_ = cmd.Run()
	return payload.Bytes(), nil
}

// ReadELF returns a kernel as an ELF file: the stripped one in a bzImage, or else its vmlinux. Either path may be "".
func ReadELF(image, vmlinux string) ([]byte, error) {
	if data, err := unpacked(image); err == nil && bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return data, nil
	}
	return os.ReadFile(VmlinuxOf(cmp.Or(vmlinux, image)))
}

// LoadedBytes returns how much memory an image takes before it can run, or 0 if that cannot be told.
func LoadedBytes(image string) int64 {
	file, err := os.Open(image)
	if err != nil {
		return 0
	}
	defer file.Close()
	if program, err := elf.NewFile(file); err == nil {
		var size uint64
		for _, segment := range program.Progs {
			size += segment.Memsz
		}
		return int64(size)
	}
	// These are init_size of a bzImage, and the low half of image_size.
	at, size := map[string]int64{"amd64": 0x260, "arm64": 16}[ArchOf(image)], make([]byte, 4)
	_, _ = file.ReadAt(size, at)
	return int64(binary.LittleEndian.Uint32(size))
}
