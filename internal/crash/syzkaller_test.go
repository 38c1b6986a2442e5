package crash

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

// SyzkallersParser returns a function that gives syzkaller's title of a log, or "". Each call takes over a second.
// It skips the test without syzkaller.
func SyzkallersParser(t *testing.T) func(t *testing.T, log string) string {
	tool := filepath.Join(testenv.SyzkallerDir(t), "bin", "syz-symbolize")
	if _, err := os.Stat(tool); err != nil {
		t.Skip("needs ", tool)
	}
	// It insists on a vmlinux, and any small program will do.
	dir := t.TempDir()
	compile := exec.Command("gcc", "-g", "-xc", "-", "-o", filepath.Join(dir, "vmlinux"))
	compile.Stdin = strings.NewReader("int main(void) {}")
	if err := compile.Run(); err != nil {
		t.Fatal(err)
	}
	return func(t *testing.T, log string) string {
		parse := exec.Command(tool, "-kernel_obj", dir, "/dev/stdin")
		parse.Stdin = strings.NewReader(log)
		output, err := parse.Output()
		if err != nil {
			t.Fatal(err)
		}
		first, _, _ := strings.Cut(string(output), "\n")
		if title, ok := strings.CutPrefix(first, "TITLE: "); ok {
			return title
		}
		return ""
	}
}
