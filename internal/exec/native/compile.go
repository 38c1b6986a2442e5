package native

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"longtail/executor"
	"longtail/internal/vm/qemu"
)

// CompileC returns a C reproducer as a static program. It is for guests, and is kept in no file here.
func CompileC(ctx context.Context, arch, source string) ([]byte, error) {
	return compile(ctx, arch, source, "")
}

// sandboxEnd matches how syzkaller's sandboxes end when the program has run: with the status of a failure.
var sandboxEnd = regexp.MustCompile(`(\bloop\(\);\s*(?:_|do)?exit\()1\)`)

// CompileObserved is CompileC for someone else's reproducer, whose guest then tells how its calls have fared.
func CompileObserved(ctx context.Context, arch, source string) ([]byte, error) {
	// Newer compilers refuse what the reproducers of some years ago do. A fortified open has another name.
	flags := []string{"-w", "-fpermissive", "-U_FORTIFY_SOURCE"}
	for _, function := range executor.ObservedFunctions {
		flags = append(flags, "-Wl,--wrap="+function)
	}
	return compile(ctx, arch, sandboxEnd.ReplaceAllString(source, "${1}0)"), executor.Observer, flags...)
}

// compileLimit is many times what the largest reproducers take. A file can include one that never ends.
const compileLimit = 2 * time.Minute

func compile(ctx context.Context, arch, source, second string, flags ...string) ([]byte, error) {
	gcc, err := findCompiler(arch, "building a C reproducer")
	if err != nil {
		return nil, err
	}
	binary, err := qemu.MemoryFile("reproducer", nil, 0)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	other, err := qemu.MemoryFile("observer", []byte(second), len(second))
	if err != nil {
		return nil, err
	}
	defer other.Close()
	args := []string{"-static", "-s", "-pthread", "-o", "/proc/self/fd/3", "-x", "c", "-"}
	if second != "" {
		args = append(args, "/proc/self/fd/4")
	}
	ctx, stop := context.WithTimeout(ctx, compileLimit)
	defer stop()
	cmd := exec.CommandContext(ctx, gcc, append(args, flags...)...)
	cmd.Stdin = strings.NewReader(source)
	cmd.ExtraFiles = []*os.File{binary, other}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("gcc: %w: %.1000s", err, output)
	}
	return io.ReadAll(binary)
}
