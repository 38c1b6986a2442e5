package kernel

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"longtail/internal/hostdeps"
)

func (b *Built) compile(ctx context.Context, report func(Progress), expectedObjects int, args []string) error {
	done := 0
	_ = filepath.WalkDir(b.Objects, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".o") {
			done++
		}
		return nil
	})
	tell := func() { report(Progress{Step: "compiling", Done: done, Total: max(expectedObjects, done+done/50)}) }
	tell()
	return b.make(ctx, func(line string) {
		if strings.HasSuffix(line, ".o") {
			done++
			tell()
		}
	}, args...)
}

// make runs the kernel's build system, and keeps its output in a log beside the objects.
func (b *Built) make(ctx context.Context, onLine func(string), args ...string) error {
	log, err := os.Create(cmp.Or(b.log, filepath.Join(filepath.Dir(b.Objects), "build.log")))
	if err != nil {
		return err
	}
	defer log.Close()
	common := []string{"-C", b.Source, "ARCH=" + ports[b.arch].name, fmt.Sprint("-j", runtime.NumCPU())}
	if b.Objects != "" {
		common = append(common, "O="+b.Objects)
	}
	if prefix := hostdeps.ToolchainFor(b.arch).Prefix; prefix != "" {
		common = append(common, "CROSS_COMPILE="+prefix)
	}
	cmd := exec.CommandContext(ctx, "make", append(common, args...)...)
	// An outer make's variables would change this one's, and the builder's name has no place in an image.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "MAKE") || strings.HasPrefix(v, "MFLAGS=")
	}),
		"KBUILD_BUILD_USER=longtail", "KBUILD_BUILD_HOST=longtail")
	// On SIGTERM make deletes half-written objects, which keeps the build resumable.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	var complaints strings.Builder
	cmd.Stderr = io.MultiWriter(log, &complaints)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	for lines := bufio.NewScanner(io.TeeReader(stdout, log)); lines.Scan(); {
		if onLine != nil {
			onLine(lines.Text())
		}
	}
	err = cmd.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("'make %s' failed; the whole output is in %s, and the next build resumes from here:\n%s",
			args[0], log.Name(), lastLines(complaints.String()))
	}
	return nil
}
