// Package executor holds the C source of the program that runs inside guests, and of what C reproducers take from it.
package executor

import (
	"embed"
	"io/fs"
)

//go:embed src standalone.h
var files embed.FS

// Source returns the .c and .h files.
func Source() fs.FS {
	sub, err := fs.Sub(files, "src")
	if err != nil {
		panic(err) // fs.Sub fails only on a malformed name
	}
	return sub
}
