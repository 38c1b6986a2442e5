// Package descriptions holds longtail's built-in Linux syscall descriptions.
package descriptions

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed linux/*.txt linux/*.const images
var files embed.FS

// FS returns the built-in descriptions, with the .txt and .const files at the top.
func FS() fs.FS {
	sub, err := fs.Sub(files, "linux")
	if err != nil {
		panic(err) // fs.Sub fails only on a malformed name
	}
	return sub
}

// Images returns the zlib data that a built-in call's image starts as, or nil if it takes none.
func Images(call string) (images []string) {
	name, variant, _ := strings.Cut(call, "$")
	if name != "syz_mount_image" && name != "syz_read_part_table" {
		return nil
	}
	paths, _ := fs.Glob(files, "images/"+variant+".*")
	for _, path := range paths {
		data, _ := files.ReadFile(path)
		images = append(images, string(data))
	}
	return images
}
