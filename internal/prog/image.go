package prog

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxImageSize is the most that syzkaller's executor inflates.
	maxImageSize = 132 << 20
	// maxImageContent leaves room for the rest of a program in its encoding.
	maxImageContent = 3 << 20
	// An image is mostly zeros. Its content is found, and changed, in pieces of this size.
	imagePiece = 64
	// imageAddress lies far above what programs place.
	imageAddress = DataSize * 3 / 4
)

// image is an inflated image without its zeros, of which the largest have a hundred megabytes.
type image struct {
	size int
	runs []imageRun
}

type imageRun struct {
	start int
	data  []byte
}

var imageZeros [64 << 10]byte

// inflate fails on what is no zlib data within the limit.
func inflate(data string) (img image, ok bool) {
	inflater, err := zlib.NewReader(strings.NewReader(data))
	if err == nil {
		_, err = io.Copy(&img, io.LimitReader(inflater, maxImageSize+1))
	}
	return img, err == nil && img.size <= maxImageSize
}

// Write adds to the end of the image.
func (img *image) Write(data []byte) (int, error) {
	if len(data) <= len(imageZeros) && bytes.Equal(data, imageZeros[:len(data)]) {
		img.size += len(data)
		return len(data), nil
	}
	for piece := range slices.Chunk(data, imagePiece) {
		switch last := len(img.runs) - 1; {
		case bytes.Equal(piece, imageZeros[:len(piece)]):
		case last >= 0 && img.runs[last].start+len(img.runs[last].data) == img.size:
			img.runs[last].data = append(img.runs[last].data, piece...)
		default:
			img.runs = append(img.runs, imageRun{img.size, slices.Clone(piece)})
		}
		img.size += len(piece)
	}
	return len(data), nil
}

// Neither the level nor a write to memory can fail.
func (img *image) deflate() string {
	var packed strings.Builder
	deflater, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	written := 0
	for _, run := range append(img.runs, imageRun{start: img.size}) {
		for ; written < run.start; written += len(imageZeros) {
			_, _ = deflater.Write(imageZeros[:min(run.start-written, len(imageZeros))])
		}
		_, _ = deflater.Write(run.data)
		written = run.start + len(run.data)
	}
	_ = deflater.Close()
	return packed.String()
}

func isImage(data string) bool {
	_, ok := inflate(data)
	return ok || data == ""
}

// mutateImage changes a few numbers. Every run is as likely as any other, so that a superblock is
// not drowned by a file's data.
func (b *builder) mutateImage(data string) string {
	img, ok := inflate(data)
	if !ok || len(img.runs) == 0 {
		return data
	}
	for more := true; more; more = !b.oneIn(3) {
		run := pick(b.rnd, img.runs)
		b.nudgeAt(run.data, b.rnd.IntN(len(run.data)))
	}
	return img.deflate()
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

// WithInflatedImages returns the program with its images as executor/src/pseudo/loop.c reads them.
// The result is only for encoding, or for writing as C.
func (p *Prog) WithInflatedImages() (*Prog, error) {
	if !slices.ContainsFunc(p.Calls, func(c *Call) bool { return c.imageArg() > 0 }) {
		return p, nil
	}
	p = p.Clone()
	for _, c := range p.Calls {
		i := c.imageArg()
		if i < 0 || c.Args[i].Inner[0].Data == "" {
			continue
		}
		img, _ := inflate(c.Args[i].Inner[0].Data)
		sparse := binary.LittleEndian.AppendUint32(nil, uint32(img.size))
		for _, run := range img.runs {
			sparse = append(binary.LittleEndian.AppendUint64(sparse, uint64(run.start|len(run.data)<<32)), run.data...)
		}
		if len(sparse) > maxImageContent {
			return nil, fmt.Errorf("the image of %s holds %d bytes beside its zeros, over the limit of %d", c.Meta.Name, len(sparse), maxImageContent)
		}
		c.Args[i-1].Val, c.Args[i].Val, c.Args[i].Inner[0].Data = uint64(len(sparse)), imageAddress, string(sparse)
	}
	return p, nil
}
