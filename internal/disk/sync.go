package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Sync returns when a file's content, or the names in a directory, are on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	// A directory may let a user make files in it, and not open it.
	if errors.Is(err, fs.ErrPermission) {
		unix.Sync()
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	// Some shared folders and network file systems cannot sync a directory.
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// SyncFileSystem syncs all of the file system that holds a directory. It is for a tree of many files.
func SyncFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncing "+dir, unix.Syncfs(int(file.Fd())))
}

// MkdirAll makes a directory and its parents, and returns when their names are on the disk.
func MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	info, err := os.Stat(dir)
	if err == nil && info.IsDir() {
		// Whoever made it may have been killed before the sync. Its parent need not be ours to open.
		if parent := filepath.Join(dir, ".."); unix.Access(parent, unix.R_OK|unix.W_OK) == nil {
			return Sync(parent)
		}
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return Sync(parent)
}
