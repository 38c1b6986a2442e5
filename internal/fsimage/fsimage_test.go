package fsimage_test

import (
	"bytes"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"longtail/internal/fsimage"
	"longtail/internal/fsimage/fsck"
)

func builtin(t *testing.T, pattern string) map[string]*fsimage.Image {
	paths, _ := filepath.Glob("../../descriptions/images/" + pattern + ".zlib")
	images := map[string]*fsimage.Image{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		img, ok := fsimage.Inflate(string(data))
		if err != nil || !ok {
			t.Fatal(path, err)
		}
		images[filepath.Base(path)] = img
	}
	if len(images) == 0 {
		t.Fatal("no image matches", pattern)
	}
	return images
}

func TestDeflatedImagesAreZlibData(t *testing.T) {
	for _, pattern := range []string{"xfs.5", "ntfs3.small", "romfs.plain"} {
		for name, original := range builtin(t, pattern) {
			img := original.Clone()
			img.Write(img.Size()/2+7, []byte("in a hole"))
			img.Write(img.Size()-3, []byte("past the end"))
			inflater, err := zlib.NewReader(strings.NewReader(img.Deflate()))
			if err != nil {
				t.Fatal(name, err)
			}
			whole, err := io.ReadAll(inflater)
			if err != nil || !bytes.Equal(whole, img.Read(0, img.Size())) || !bytes.HasSuffix(whole, []byte("pas")) {
				t.Errorf("%s: %d bytes, %v", name, len(whole), err)
			}
		}
	}
}

func TestRepairAgreesWithMkfsAndTheKernel(t *testing.T) {
	for name, original := range builtin(t, "*") {
		img := original.Clone()
		img.RepairChecksums()
		if changes, related := img.Changes(original); !related || len(changes) > 0 {
			t.Errorf("%s is changed at %#x", name, changes)
		}
	}
}

func TestRepairFollowsAChange(t *testing.T) {
	// The text stands in a structure that has a checksum.
	for pattern, text := range map[string]string{
		"ext4.checksums": "a-name-that", "xfs.5": "a-name-that", "xfs.rmap": "file3", "btrfs.*": "a-name-that",
		"f2fs.extra": "Linux version", "nilfs2.*": "file3", "udf.disk": "LinuxUDF", "exfat.*": "\x55\xaa",
		"romfs.plain": "rom ", "table.gpt": "\xaf\x3d\xc6\x0f",
	} {
		for name, original := range builtin(t, pattern) {
			repaired := 0
			for _, sector := range original.Sectors() {
				at := bytes.Index(original.Read(sector, fsimage.SectorSize), []byte(text))
				if at < 0 {
					continue
				}
				changed := original.Clone()
				changed.Write(sector+at, []byte("Z"))
				img := changed.Clone()
				img.RepairChecksums()
				changes, _ := img.Changes(changed)
				repaired += len(changes)
			}
			if repaired == 0 {
				t.Errorf("%s: no checksum follows a change to %q", name, text)
			}
		}
	}
}

func TestRepairTakesAnyImage(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{
		"ext4.checksums", "xfs.5", "btrfs.plain", "f2fs.extra", "nilfs2.small", "udf.disk", "exfat.small", "table.gpt",
	} {
		for name, original := range builtin(t, pattern) {
			sectors := original.Sectors()
			for range 200 {
				img := original.Clone()
				for range 20 {
					sector := sectors[rnd.IntN(1+rnd.IntN(len(sectors)))]
					img.Set(fsimage.Field{Offset: sector + rnd.IntN(256), Width: 1 << rnd.IntN(4)},
						rnd.Uint64()>>rnd.IntN(64))
				}
				img.RepairChecksums()
				if img.Size() != original.Size() || slices.Max(img.Sectors()) >= img.Size() {
					t.Fatal(name, "has grown")
				}
			}
		}
	}
}

func TestFsckTellsACorruptImage(t *testing.T) {
	const inodesPerGroup, label = 1024 + 0x28, 1024 + 0x78
	for _, original := range builtin(t, "ext4.checksums") {
		verdict := func(offset int, repair bool) string {
			img := original.Clone()
			img.Write(offset, []byte("Z"))
			if repair {
				img.RepairChecksums()
			}
			verdict, _ := fsck.Check(t.Context(), "ext4", img)
			return verdict
		}
		if got := []string{
			verdict(label, true), verdict(label, false), verdict(inodesPerGroup, true),
		}; !slices.Equal(got, []string{"clean", "corrupt", "corrupt"}) {
			t.Error(got)
		}
		if verdict, checker := fsck.Check(t.Context(), "romfs", original); verdict != "unchecked" || checker != "" {
			t.Error(verdict, checker)
		}
	}
}

// A checker that finds fault with a sound image would have every crash on it blamed on corruption.
func TestTheImagesAreSound(t *testing.T) {
	for name, img := range builtin(t, "*") {
		fileSystem, _, _ := strings.Cut(name, ".")
		if verdict, checker := fsck.Check(t.Context(), fileSystem, img); verdict == fsck.Corrupt {
			t.Errorf("%s is corrupt, by %s", name, checker)
		}
	}
}
