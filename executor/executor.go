// Package executor holds the C source of the program that runs inside guests, and of what C reproducers take from it.
package executor

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed src
var files embed.FS

//go:embed standalone.h
var standalone string

// Observer is linked into the C reproducers of others.
//
//go:embed observer/observer.c
var Observer string

// ObservedFunctions lists the functions of the C library that Observer wraps.
var ObservedFunctions = []string{"syscall", "open", "open64", "openat", "socket", "ioctl", "mount", "_exit"}

// Source returns the text of the .c and .h files, by their paths.
func Source() map[string]string {
	source := map[string]string{"tables.h": tablesHeader()}
	_ = fs.WalkDir(files, "src", func(path string, _ fs.DirEntry, _ error) error {
		if text, err := files.ReadFile(path); err == nil {
			source[strings.TrimPrefix(path, "src/")] = string(text)
		}
		return nil
	})
	return source
}
