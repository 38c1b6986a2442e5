// Package disk writes files so that they survive a power cut, and waits out a full disk.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
)

// WriteFile replaces a file at once, and returns when its content and its name are on the disk.
// A killed process leaves its unfinished copy beside it, for Sweep to find.
func WriteFile(path string, data []byte) error { return write(path, data, 0o644) }

// WriteSecret is WriteFile for a file that only its owner may read.
func WriteSecret(path string, data []byte) error { return write(path, data, 0o600) }

func write(path string, data []byte, perm fs.FileMode) error {
	if err := replace(path, data, perm); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// replace syncs the content before the rename, so a power cut leaves the old file or the new one.
func replace(path string, data []byte, perm fs.FileMode) error {
	return renameio.WriteFile(path, data, perm, renameio.WithTempDir(filepath.Dir(path)))
}

// A file system commits the syncs that wait together in one write of its journal.
const syncsAtOnce = 32

// WriteFiles makes a directory, and is WriteFile for many of its files, by name, in no order.
func WriteFiles(dir string, files map[string]string) error {
	if err := MkdirAll(dir); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	for name, text := range files {
		group.Go(func() error { return replace(filepath.Join(dir, name), []byte(text), 0o644) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return Sync(dir)
}

// Append adds to a file, which it makes if need be, and returns when that is on the disk.
func Append(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close(), Sync(filepath.Dir(path)))
}

// Remove removes a file, if it is there, so that no power cut brings it back.
func Remove(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}
