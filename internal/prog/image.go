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

// inflate returns nil for what is no zlib data within the limit.
func inflate(data string) []byte {
	inflater, err := zlib.NewReader(strings.NewReader(data))
	if err != nil {
		return nil
	}
	image, err := io.ReadAll(io.LimitReader(inflater, maxImageSize+1))
	if err != nil || len(image) > maxImageSize {
		return nil
	}
	return image
}

func isImage(data string) bool { return data == "" || inflate(data) != nil }

// content returns the runs of pieces that are not all zeros.
func content(image []byte) (runs []span) {
	var zeros [imagePiece]byte
	for start := uint64(0); start < uint64(len(image)); start += imagePiece {
		end := min(start+imagePiece, uint64(len(image)))
		switch last := len(runs) - 1; {
		case bytes.Equal(image[start:end], zeros[:end-start]):
		case last >= 0 && runs[last].end == start:
			runs[last].end = end
		default:
			runs = append(runs, span{start, end})
		}
	}
	return runs
}

// mutateImage changes a few numbers. Every run of content is as likely as any other, so that a
// superblock is not drowned by a file's data.
func (b *builder) mutateImage(data string) string {
	image := inflate(data)
	runs := content(image)
	if len(runs) == 0 {
		return data
	}
	for more := true; more; more = !b.oneIn(3) {
		run := pick(b.rnd, runs)
		b.nudgeAt(image, int(run.start+b.rnd.Uint64N(run.end-run.start)))
	}
	var packed strings.Builder
	// Neither the level nor a write to memory can fail.
	deflater, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = deflater.Write(image)
	_ = deflater.Close()
	return packed.String()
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
		image := inflate(c.Args[i].Inner[0].Data)
		sparse := binary.LittleEndian.AppendUint32(nil, uint32(len(image)))
		for _, run := range content(image) {
			sparse = append(binary.LittleEndian.AppendUint64(sparse, run.start|(run.end-run.start)<<32), image[run.start:run.end]...)
		}
		if len(sparse) > maxImageContent {
			return nil, fmt.Errorf("the image of %s holds %d bytes beside its zeros, over the limit of %d", c.Meta.Name, len(sparse), maxImageContent)
		}
		c.Args[i-1].Val, c.Args[i].Val, c.Args[i].Inner[0].Data = uint64(len(sparse)), imageAddress, string(sparse)
	}
	return p, nil
}
