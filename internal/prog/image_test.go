package prog_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"longtail/descriptions"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func inflated(t *testing.T, data string) []byte {
	r, err := zlib.NewReader(strings.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	image, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func imageOf(p *prog.Prog) string {
	if pointer := p.Calls[0].Args[1]; len(pointer.Inner) > 0 {
		return pointer.Inner[0].Data
	}
	return ""
}

func TestImagesAreMutatedAndReachTheExecutorWhole(t *testing.T) {
	call := *testenv.Builtin(t).Target.Syscall("syz_read_part_table$table")
	call.Images = descriptions.Images("syz_mount_image$ext4")[:1]
	target := testenv.Builtin(t).Target.Select([]*prog.Syscall{&call})
	g, rnd, original, changed := generatorFor(t, target), rand.New(rand.NewPCG(1, 2)), inflated(t, call.Images[0]), 0
	for range 50 {
		p := g.Mutate(rnd, g.Generate(rnd, nil, 1), prog.MutateArgs, nil)
		if checkProgram(t, p); imageOf(p) == "" {
			continue
		}
		image, differences := inflated(t, imageOf(p)), 0
		for i := range original {
			if image[i] != original[i] {
				differences++
			}
		}
		if changed += min(differences, 1); len(image) != len(original) || differences > 200 {
			t.Fatalf("%d bytes, of which %d differ", len(image), differences)
		}
		forExecutor, err := p.WithInflatedImages()
		if err != nil {
			t.Fatal(err)
		}
		sparse := []byte(imageOf(forExecutor))
		rebuilt := make([]byte, binary.LittleEndian.Uint32(sparse))
		for rest := sparse[4:]; len(rest) > 0; {
			rest = rest[8+copy(rebuilt[binary.LittleEndian.Uint32(rest):], rest[8:][:binary.LittleEndian.Uint32(rest[4:])]):]
		}
		if !bytes.Equal(rebuilt, image) || forExecutor.Calls[0].Args[0].Val != uint64(len(sparse)) || len(sparse) > len(image)/10 {
			t.Fatalf("%d bytes do not give the image", len(sparse))
		}
	}
	if changed < 35 {
		t.Errorf("only %d of 50 images were changed", changed)
	}
}
