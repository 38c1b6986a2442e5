package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite/vfs"
)

// readOnlyVFSName registers it for the life of the process.
var readOnlyVFSName = sync.OnceValues(func() (string, error) {
	name, _, err := vfs.Register(new(readOnlyVFS))
	return name, err
})

// readOnlyVFS is a file system for SQLite that has no way to write. With mode=ro, SQLite's own still makes
// a log and an index, and may delete a log. With immutable=1, it does not see what the log holds.
type readOnlyVFS struct{ connections atomic.Int64 }

// FullPathname gives each connection a name of its own, so that their exclusive locks do not meet.
func (v *readOnlyVFS) FullPathname(path string) (string, error) {
	return fmt.Sprint(v.connections.Add(1), ":", path), nil
}

func pathOf(name string) string {
	_, path, _ := strings.Cut(name, ":")
	return path
}

func (*readOnlyVFS) Open(name string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	file, err := os.Open(pathOf(name))
	if flags&vfs.OpenWAL != 0 && errors.Is(err, fs.ErrNotExist) {
		return readOnlyFile{bytes.NewReader(nil), io.NopCloser(nil), 0}, vfs.OpenReadOnly, nil
	}
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return readOnlyFile{file, file, info.Size()}, vfs.OpenReadOnly, nil
}

func (*readOnlyVFS) Access(name string, flags vfs.AccessFlag) (bool, error) {
	_, err := os.Stat(pathOf(name))
	return err == nil && flags != vfs.AccessReadWrite, nil
}

func (*readOnlyVFS) Delete(string, bool) error { return fs.ErrPermission }

type readOnlyFile struct {
	io.ReaderAt
	io.Closer
	size int64
}

func (f readOnlyFile) Size() (int64, error)             { return f.size, nil }
func (readOnlyFile) WriteAt([]byte, int64) (int, error) { return 0, fs.ErrPermission }
func (readOnlyFile) Truncate(int64) error               { return fs.ErrPermission }
func (readOnlyFile) Sync(vfs.SyncFlag) error            { return nil }
