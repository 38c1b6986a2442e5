// Package syzlang compiles syscall descriptions, written in syzkaller's language, to a prog.Target.
package syzlang

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxFileSize bounds one description or constants file. syzkaller's largest is under 2 MiB.
const MaxFileSize = 16 << 20

// Source is one file of descriptions or, if its name ends in ".const", of constants.
type Source struct {
	Name, Text string
}

// IsConsts reports whether the file holds constants.
func (s Source) IsConsts() bool { return strings.HasSuffix(s.Name, ".const") }

// ReadFS reads the .txt and .const files at the top of fsys. Messages name them under prefix.
func ReadFS(fsys fs.FS, prefix string) ([]Source, error) {
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, fmt.Errorf("reading descriptions in %s: %w", prefix, err)
	}
	var sources []Source
	for _, entry := range entries {
		ext := filepath.Ext(entry.Name())
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || ext != ".txt" && ext != ".const" {
			continue
		}
		source, err := readSource(fsys, prefix, entry.Name())
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	if !slices.ContainsFunc(sources, func(s Source) bool { return !s.IsConsts() }) {
		return nil, fmt.Errorf(
			"%s holds no descriptions: name a .txt file, a directory of them or a syzkaller checkout", prefix)
	}
	return sources, nil
}

// ReadPath reads a directory of descriptions, a syzkaller checkout, or one file and its constants.
func ReadPath(path string) ([]Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("reading descriptions: %w", err)
	}
	if info.IsDir() {
		if _, err := os.Stat(filepath.Join(path, "sys", "linux")); err == nil {
			path = filepath.Join(path, "sys", "linux")
		}
		return ReadFS(os.DirFS(path), path)
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	var sources []Source
	for _, name := range []string{name, name + ".const", strings.TrimSuffix(name, ".txt") + "_amd64.const"} {
		source, err := readSource(os.DirFS(dir), dir, name)
		if len(sources) > 0 && os.IsNotExist(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func readSource(fsys fs.FS, prefix, name string) (Source, error) {
	path := filepath.Join(prefix, name)
	file, err := fsys.Open(name)
	if err != nil {
		return Source{}, &fs.PathError{Op: "open", Path: path, Err: unwrapPath(err)}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return Source{}, fmt.Errorf("reading %s: %w", path, err)
	}
	if len(text) > MaxFileSize {
		return Source{}, fmt.Errorf("%s is over the limit of %d MiB for one file; split it", path, MaxFileSize>>20)
	}
	return Source{Name: path, Text: string(text)}, nil
}

func unwrapPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
