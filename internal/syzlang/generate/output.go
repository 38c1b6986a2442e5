package generate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/syzlang"
)

// syscallNumbers gives the numbers on amd64 and arm64, which never change. Holding them here
// spares a netlink specification the need for a kernel tree.
var syscallNumbers = map[string][2]int{
	"close": {3, 57}, "eventfd2": {290, 19}, "ftruncate": {77, 46}, "ioctl": {16, 29}, "memfd_create": {319, 279},
	"mmap":   {9, 222},
	"openat": {257, 56}, "read": {0, 63}, "recvfrom": {45, 207}, "sendmsg": {46, 211}, "socket": {41, 198},
	"write": {1, 64},
}

func callNumbers(syscalls []string) string {
	text := "arches = amd64, arm64\n"
	for _, name := range slices.Sorted(slices.Values(syscalls)) {
		if numbers, ok := syscallNumbers[name]; ok {
			text += fmt.Sprintf("__NR_%s = amd64:%d, arm64:%d\n", name, numbers[0], numbers[1])
		}
	}
	return text
}

// stamp ends a file with a checksum, by which a later run knows that nobody has edited it.
func stamp(text string) string {
	return fmt.Sprintf("%s\n# Checksum as generated: %.8x\n", text, sha256.Sum256([]byte(text)))
}

// replaceable reports whether a path is free, or holds a file just as it was generated.
func replaceable(path string) (bool, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() > syzlang.MaxFileSize {
		return false, err
	}
	data, err := os.ReadFile(path)
	text := diag.Normalize(string(data))
	end := strings.LastIndex(text, "\n#")
	return end >= 0 && stamp(text[:end]) == text, err
}

// Write puts the files in a directory. Unless forced, it writes none if one would replace a file
// that was edited.
func (r *Result) Write(dir string, force bool) error {
	if err := disk.MkdirAll(dir); err != nil {
		return err
	}
	for _, source := range r.Sources() {
		path := filepath.Join(dir, source.Name)
		ok, err := replaceable(path)
		if err != nil {
			return err
		}
		if !ok && !force {
			return fmt.Errorf(
				"%s is not as it was generated, so nothing was written; choose another --out, or replace it with --force", path)
		}
	}
	for _, source := range r.Sources() {
		if err := disk.WriteFile(filepath.Join(dir, source.Name), []byte(source.Text)); err != nil {
			return err
		}
	}
	return nil
}
