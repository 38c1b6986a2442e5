package prog

import (
	"fmt"
	"slices"
)

// ImageForm says how an inflated image is handed to the code that puts it on a device.
type ImageForm struct {
	address uint64
	// maxGap is the most zeros that are kept to join two runs, each of which costs the guest a system call.
	maxGap int
}

const (
	// maxImageContent leaves room for the rest of a program in its encoding.
	maxImageContent = 3 << 20
	shortGap        = 128
)

var (
	// ImagesForC keeps the text short, and lies far above what programs place.
	ImagesForC = ImageForm{address: DataSize * 3 / 4, maxGap: shortGap}
	// ImagesForExecutor lies past the data area, which has the native executor read it from the request. Its
	// gaps are too short to hold a page that would not be written anyway.
	ImagesForExecutor = ImageForm{address: DataSize, maxGap: 4095}
)

// WithInflatedImages returns the program with its images as executor/src/pseudo/loop.c reads them.
// The result is only for encoding, or for writing as C.
func (p *Prog) WithInflatedImages(form ImageForm) (*Prog, error) {
	if !slices.ContainsFunc(p.Calls, func(c *Call) bool { return c.imageData() != nil }) {
		return p, nil
	}
	p = p.Clone()
	room := maxImageContent
	for _, c := range p.Calls {
		img := c.Image()
		if img == nil {
			continue
		}
		sparse := img.Sparse(form.maxGap)
		// Zeros must not take the room that another image needs.
		if len(sparse) > room/3 {
			sparse = img.Sparse(shortGap)
		}
		if len(sparse) > maxImageContent {
			return nil, fmt.Errorf("the image of %s holds %d bytes beside its zeros, over the limit of %d",
				c.Meta.Name, len(sparse), maxImageContent)
		}
		room -= len(sparse)
		i := c.imageArg()
		c.Args[i-1].Val = uint64(len(sparse))
		c.Args[i].Val = form.address
		c.Args[i].Inner[0].Data = string(sparse)
	}
	return p, nil
}
