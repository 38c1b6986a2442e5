package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrTooLarge is the error for a file that is over its reader's limit.
var ErrTooLarge = errors.New("it is over the limit")

// ReadFile is os.ReadFile for a file of up to limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, limit)
}

// ReadAll reads up to limit bytes. It reads nothing of a file whose size is known to be more.
func ReadAll(file *os.File, limit int64) ([]byte, error) {
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	var content bytes.Buffer
	var err error
	if size <= limit {
		content.Grow(int(size) + bytes.MinRead)
		size, err = content.ReadFrom(io.LimitReader(file, limit+1))
	}
	if size > limit {
		return nil, fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	return content.Bytes(), err
}
