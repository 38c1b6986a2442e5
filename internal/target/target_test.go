package target

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileWithNoConstantsGetsTheCallsNumbers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.txt")
	if err := os.WriteFile(path, []byte("sched_yield()\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for arch, number := range map[string]uint64{"amd64": 24, "arm64": 124} {
		compiled, err := Spec{Descriptions: path, Arch: arch}.Compile()
		if err != nil {
			t.Fatal(err)
		}
		if call := compiled.Target.Syscall("sched_yield"); call == nil || call.NR != number {
			t.Errorf("%s: %+v", arch, call)
		}
	}
}
