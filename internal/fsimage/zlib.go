package fsimage

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"io"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
)

// MaxSize is the most that syzkaller's executor inflates.
const MaxSize = 132 << 20

// Inflating takes longer than most programs run. New mutants, which are each run a few times, have a cache of
// their own, so that they do not push out the images that they are made from. Both leave out images with much
// content, which bounds their memory.
const cachedImages, maxCachedSectors = 256, 4096

var (
	inflated, _ = lru.New[string, *Image](cachedImages)
	deflated, _ = lru.New[string, *Image](cachedImages)
)

func remember(cache *lru.Cache[string, *Image], data string, img *Image) {
	if len(img.sectors) <= maxCachedSectors {
		cache.Add(data, img)
	}
}

// Inflate reads zlib data of at most MaxSize bytes. The result is shared: clone it to change it.
func Inflate(data string) (img *Image, ok bool) {
	if img, ok := deflated.Get(data); ok {
		return img, true
	}
	if img, ok := inflated.Get(data); ok {
		return img, true
	}
	img = &Image{sectors: map[int]string{}}
	inflater, err := zlib.NewReader(strings.NewReader(data))
	if err == nil {
		_, err = io.Copy(appender{img}, io.LimitReader(inflater, MaxSize+1))
	}
	if err != nil || img.size > MaxSize {
		return &Image{}, false
	}
	remember(inflated, data, img)
	return img, true
}

// appender adds to the end of an image.
type appender struct{ *Image }

func (a appender) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		piece := rest[:min(len(rest), SectorSize-a.size%SectorSize)]
		a.size += len(piece)
		if string(piece) != zeroSector[:len(piece)] {
			a.Image.Write(a.size-len(piece), piece)
		}
		rest = rest[len(piece):]
	}
	return len(data), nil
}

const (
	windowSize = 32 << 10
	holeSize   = 256 << 10
)

var zeros [windowSize + holeSize]byte

// deflatedHole is holeSize zeros as whole deflate blocks.
var deflatedHole = sync.OnceValue(func() []byte {
	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = deflater.Write(zeros[:holeSize])
	_ = deflater.Flush()
	return packed.Bytes()
})

// A deflater's tables take a megabyte.
var deflaters = sync.Pool{New: func() any {
	deflater, _ := flate.NewWriter(nil, flate.DefaultCompression)
	return deflater
}}

// packer writes a zlib stream. Neither its level nor a write to memory can fail.
type packer struct {
	out      bytes.Buffer
	deflater *flate.Writer
	// low and high are the halves of the Adler-32 checksum.
	low, high uint64
}

const adlerModulus = 65521

func (p *packer) sum(size int, low, high uint64) {
	p.high = (p.high + high + uint64(size)*(p.low+adlerModulus-1)) % adlerModulus
	p.low = (p.low + low + adlerModulus - 1) % adlerModulus
}

func (p *packer) content(data []byte) {
	sum := uint64(adler32.Checksum(data))
	p.sum(len(data), sum&0xffff, sum>>16)
	_, _ = p.deflater.Write(data)
}

// hole splices in blocks that are deflated already. With only zeros in its window, the deflater need not know.
func (p *packer) hole(size int) {
	p.sum(size, 1, uint64(size))
	spliced := max(size-windowSize, 0) / holeSize
	_, _ = p.deflater.Write(zeros[:size-spliced*holeSize])
	if spliced > 0 {
		_ = p.deflater.Flush()
		p.out.Write(bytes.Repeat(deflatedHole(), spliced))
	}
}

// Deflate returns the image as zlib data, in a time that follows its content and not its size.
// The image must not change afterwards.
func (img *Image) Deflate() string {
	const header = "\x78\x01"
	p := &packer{low: 1}
	p.out.WriteString(header)
	p.deflater = deflaters.Get().(*flate.Writer)
	defer deflaters.Put(p.deflater)
	p.deflater.Reset(&p.out)
	written, sector := 0, make([]byte, SectorSize)
	for _, offset := range img.Sectors() {
		p.hole(offset - written)
		written = min(offset+SectorSize, img.size)
		p.content(img.appendTo(sector[:0], offset, written-offset))
	}
	p.hole(img.size - written)
	_ = p.deflater.Close()
	data := string(binary.BigEndian.AppendUint32(p.out.Bytes(), uint32(p.high<<16|p.low)))
	remember(deflated, data, img)
	return data
}
