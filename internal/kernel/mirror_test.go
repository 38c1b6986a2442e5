package kernel

import (
	"errors"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func TestATarballThatIsBuiltInPlaceGivesItsSource(t *testing.T) {
	const upstream = ".*\n*.o\n/vmlinux\n/include/config/\n"
	for _, ignored := range []string{upstream, upstream + "/*\n!/debian/\n"} {
		files, source := fstest.MapFS{".gitignore": {Data: []byte(ignored)}}, []string{"Kbuild", "Makefile", "fs/a.c"}
		for _, name := range slices.Concat(source, []string{".config", "vmlinux", "fs/a.o", "include/config/A", ".tmp/a"}) {
			files[name] = &fstest.MapFile{}
		}
		tree := t.TempDir()
		if err := os.CopyFS(tree, files); err != nil {
			t.Fatal(err)
		}
		if got, err := sourceFiles(t.Context(), tree); !slices.Equal(got, source) {
			t.Error(got, err)
		}
	}
}

func TestATreeBehindALinkHasItsOwnPath(t *testing.T) {
	tree, link := t.TempDir(), t.TempDir()+"/linux"
	if err := errors.Join(os.WriteFile(tree+"/Kbuild", nil, 0o644), os.Symlink(tree, link)); err != nil {
		t.Fatal(err)
	}
	if got, err := locateSource(link); got != tree {
		t.Error(got, err)
	}
}
