package prog_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"longtail/descriptions"
	"longtail/internal/fsimage"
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
		checkProgram(t, p)
		if imageOf(p) == "" {
			continue
		}
		image, differences := inflated(t, imageOf(p)), 0
		for i := range original {
			if image[i] != original[i] {
				differences++
			}
		}
		changed += min(differences, 1)
		if len(image) != len(original) || differences > 200 {
			t.Fatalf("%d bytes, of which %d differ", len(image), differences)
		}
		for _, form := range []prog.ImageForm{prog.ImagesForC, prog.ImagesForExecutor} {
			forExecutor, err := p.WithInflatedImages(form)
			if err != nil {
				t.Fatal(err)
			}
			sparse := []byte(imageOf(forExecutor))
			rebuilt := make([]byte, binary.LittleEndian.Uint32(sparse))
			for rest := sparse[4:]; len(rest) > 0; {
				rest = rest[8+copy(rebuilt[binary.LittleEndian.Uint32(rest):],
					rest[8:][:binary.LittleEndian.Uint32(rest[4:])]):]
			}
			if !bytes.Equal(rebuilt, image) || forExecutor.Calls[0].Args[0].Val != uint64(len(sparse)) ||
				form == prog.ImagesForC && len(sparse) > len(image)/10 {
				t.Fatalf("%d bytes do not give the image", len(sparse))
			}
		}
	}
	if changed < 35 {
		t.Errorf("only %d of 50 images were changed", changed)
	}
}

func mountGenerator(t *testing.T) (*prog.Generator, *prog.Syscall) {
	var calls []*prog.Syscall
	for _, name := range []string{"mkdirat", "openat", "syz_mount_image$ext4", "write"} {
		call := *testenv.Builtin(t).Target.Syscall(name)
		calls = append(calls, &call)
	}
	calls[2].Images = descriptions.Images("syz_mount_image$ext4")[:1]
	target := testenv.Builtin(t).Target.Select(calls)
	return generatorFor(t, target), target.Syscall("syz_mount_image$ext4")
}

func TestAMountIsFollowedByWorkOnItsFiles(t *testing.T) {
	g, mount := mountGenerator(t)
	rnd, writes := rand.New(rand.NewPCG(1, 2)), 0
	for range 30 {
		p := g.Corrupt(rnd, nil, mount)
		checkProgram(t, p)
		for _, c := range p.Calls[1:] {
			source := c.Args[0].Source
			if c.Meta.Name == "write" && source != nil && source != p.Calls[0].Ret {
				writes++
			} else if source != p.Calls[0].Ret {
				t.Fatalf("%s is not made in the mount:\n%s", c.Meta.Name, p.Text())
			}
		}
	}
	if writes == 0 {
		t.Error("no file is written to")
	}
}

func TestComparisonsLeadToTheFieldsOfAnImage(t *testing.T) {
	g, mount := mountGenerator(t)
	rnd := rand.New(rand.NewPCG(1, 2))
	p := g.Generate(rnd, mount, 1)
	magic := fsimage.Field{Offset: 1024 + 0x38, Width: 2}
	comparisons := []prog.Comparison{{A: 0x1234, B: p.Calls[0].Image().Get(magic), Size: 2, Const: true}}
	var values []uint64
	for _, hint := range p.Hints(0, comparisons) {
		values = append(values, p.WithHint(hint).Calls[0].Image().Get(magic))
	}
	if !slices.Equal(values, []uint64{0x1234, 0x1235}) {
		t.Errorf("%#x", values)
	}
	changed := func() (count int) {
		for range 100 {
			if g.Corrupt(rnd, p, nil).Calls[0].Image().Get(magic) != comparisons[0].B {
				count++
			}
		}
		return count
	}
	before := changed()
	g.NoteComparisons(p, comparisons)
	if after := changed(); before > 5 || after < 20 {
		t.Errorf("the compared field is changed in %d of 100 mutants, and was in %d", after, before)
	}
}

func TestMutantsGetAsManyChangesAsStillMount(t *testing.T) {
	const superblock = 1024
	inSuperblock := func(offset int) bool { return offset/fsimage.SectorSize == superblock/fsimage.SectorSize }
	// meanChanges is that of the later mutants, for a kernel that mounts only some.
	meanChanges := func(mounts func(changes []int) bool) (mean, mounted float64) {
		g, mount := mountGenerator(t)
		rnd := rand.New(rand.NewPCG(1, 2))
		const learning, counted = 50, 100
		for i := range learning + counted {
			c := g.Corrupt(rnd, nil, mount).Calls[0]
			changes := c.ImageChanges()
			g.NoteMount(c, mounts(changes))
			if i >= learning {
				mean += float64(len(changes)) / counted
			}
			if i >= learning && mounts(changes) {
				mounted += 1.0 / counted
			}
		}
		return mean, mounted
	}
	few, mounted := meanChanges(func(changes []int) bool { return len(changes) < 6 })
	if few > 10 || mounted < 0.45 {
		t.Errorf("a strict kernel gets %.1f changes, and mounts %.2f", few, mounted)
	}
	many, mounted := meanChanges(func(changes []int) bool { return !slices.ContainsFunc(changes, inSuperblock) })
	if many < 2*few || mounted < 0.45 {
		t.Errorf("one that checks only its superblock gets %.1f changes, and mounts %.2f", many, mounted)
	}
}
