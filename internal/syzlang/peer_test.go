package syzlang

import (
	"crypto/sha1"
	"fmt"
	"os"
	"testing"
)

func peerSources(tb testing.TB) []Source {
	dir := os.Getenv("SYZKALLER_DIR")
	if dir == "" {
		tb.Skip("set SYZKALLER_DIR to a built syzkaller checkout at 1e72964b0")
	}
	sources, err := ReadPath(dir)
	if err != nil {
		tb.Fatal(err)
	}
	return sources
}

func TestSyzkallerDescriptionsGetItsIDs(t *testing.T) {
	sources := peerSources(t)
	for arch, want := range map[string]int{"amd64": 8300, "arm64": 8059, "386": 8311, "riscv64": 7992} {
		result, err := Compile(sources, arch)
		if err != nil {
			t.Fatal(arch, err)
		}
		if got := len(result.Target.Syscalls); got != want {
			t.Errorf("%s has %d calls, want %d", arch, got, want)
		}
		hash := sha1.New()
		for _, call := range result.Target.Syscalls {
			fmt.Fprintln(hash, call.Name)
		}
		if got := fmt.Sprintf("%x", hash.Sum(nil)); arch == "amd64" &&
			got != "478561e4de628a80237450d6b374eac7c638c571" {
			t.Errorf("names hash to %s", got)
		}
	}
}

func BenchmarkCompileSyzkallerDescriptions(b *testing.B) {
	for b.Loop() {
		if _, err := Compile(peerSources(b), "amd64"); err != nil {
			b.Fatal(err)
		}
	}
}
