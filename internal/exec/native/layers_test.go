package native

import (
	osexec "os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheExecutorsProcessesCallOnlyDownwards(t *testing.T) {
	dir := t.TempDir()
	if err := writeSource(dir, executorSource()); err != nil {
		t.Fatal(err)
	}
	symbols := func(unit, which string) []string {
		cmd := osexec.Command("sh", "-c", `gcc -D_GNU_SOURCE -c "$1.c" && nm -gj "$2" "$1.o"`, "-", unit, which)
		cmd.Dir = dir
		output, err := cmd.Output()
		if err != nil || len(output) == 0 {
			t.Fatal(unit, err)
		}
		return strings.Fields(string(output))
	}
	var above []string
	for _, unit := range []string{"supervisor", "watcher", "fork_server", "worker", "request", "threads"} {
		for _, name := range symbols(unit, "--undefined-only") {
			if slices.Contains(above, name) {
				t.Errorf("%s.c calls up to %s", unit, name)
			}
		}
		above = append(above, symbols(unit, "--defined-only")...)
	}
}
