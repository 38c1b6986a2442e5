// Package descriptions holds longtail's built-in Linux syscall descriptions.
package descriptions

import (
	"embed"
	"io/fs"
)

//go:embed linux/*.txt linux/*.const
var files embed.FS

// FS returns the built-in descriptions, with the .txt and .const files at the top.
func FS() fs.FS {
	sub, err := fs.Sub(files, "linux")
	if err != nil {
		panic(err) // fs.Sub fails only on a malformed name
	}
	return sub
}
