package prog

import (
	"slices"
	"strings"

	"longtail/internal/fsimage"
)

func isImage(data string) bool {
	_, ok := fsimage.Inflate(data)
	return ok || data == ""
}

// imageArg returns the index of the argument that points to an image, or -1. The one before is its size.
func (c *Call) imageArg() int {
	if !c.Meta.Pseudo {
		return -1
	}
	return slices.IndexFunc(c.Args, func(a *Arg) bool {
		if len(a.Inner) != 1 || a == c.Args[0] {
			return false
		}
		buffer, ok := a.Inner[0].Type.(*BufferType)
		return ok && buffer.Kind == BufferCompressed
	})
}

// imageData returns the value that holds the call's image, or nil.
func (c *Call) imageData() *Arg {
	i := c.imageArg()
	if i < 0 || c.Args[i].Inner[0].Data == "" {
		return nil
	}
	return c.Args[i].Inner[0]
}

// Image returns the call's image, or nil. It must not be changed.
func (c *Call) Image() *fsimage.Image {
	data := c.imageData()
	if data == nil {
		return nil
	}
	img, _ := fsimage.Inflate(data.Data)
	return img
}

const mountImage = "syz_mount_image"

// FileSystem returns the type that the call mounts an image as, or "".
func (c *Call) FileSystem() string {
	if c.Meta.CallName != mountImage || c.imageData() == nil || len(c.Args[0].Inner) != 1 {
		return ""
	}
	name, _, _ := strings.Cut(c.Args[0].Inner[0].Data, "\x00")
	return name
}
