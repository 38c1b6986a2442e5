package kernel

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"longtail/internal/disk"
	"longtail/internal/hostdeps"
)

// objectsPerOption is about what the configs of distributions have.
const objectsPerOption = 2

func (b *Built) compile(ctx context.Context, opts Options, variables []string) error {
	config, err := readConfigFile(filepath.Join(b.Objects, ".config"))
	if err != nil {
		return err
	}
	report, expectedObjects := opts.Progress, objectsOf[opts.Profile]
	if b.isWhole {
		on := slices.DeleteFunc(slices.Collect(maps.Values(config)), func(value string) bool { return value == "n" })
		expectedObjects = objectsPerOption * len(on)
	}
	args := append([]string{filepath.Base(b.Image)}, variables...)
	// A build without modules would leave an earlier one's lists as they are.
	for _, name := range []string{modulesOrder, "Module.symvers"} {
		if err := disk.Remove(filepath.Join(b.Objects, name)); err != nil {
			return err
		}
	}
	if config.hasModules() {
		args = append(args, "modules")
	}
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

func (b *Built) makeSource() string { return cmp.Or(b.mirror, b.Source) }

// make runs the kernel's build system, and keeps its output in a log beside the objects.
func (b *Built) make(ctx context.Context, onLine func(string), args ...string) error {
	log, err := os.Create(cmp.Or(b.log, filepath.Join(filepath.Dir(b.Objects), "build.log")))
	if err != nil {
		return err
	}
	defer log.Close()
	common := []string{"-C", b.makeSource(), "ARCH=" + ports[b.arch].name, fmt.Sprint("-j", runtime.NumCPU())}
	if b.Objects != "" {
		common = append(common, "O="+b.Objects)
	}
	if b.llvm != "" {
		common = append(common, "LLVM="+b.llvm)
	} else if prefix := hostdeps.ToolchainFor(b.arch).Prefix; prefix != "" {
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
		return &MakeError{Target: args[0], Log: log.Name(), Complaints: complaints.String()}
	}
	return nil
}

// MakeError is a run of make that has failed.
type MakeError struct{ Target, Log, Complaints string }

var firstError = regexp.MustCompile(`(?m)^.*(?:: (?:fatal )?error:|^ERROR:|undefined reference|No rule to make)`)

// Error shows the first of the errors, since later ones mostly follow from it.
func (e *MakeError) Error() string {
	shown := e.Complaints
	if at := firstError.FindStringIndex(shown); at != nil {
		const context = 8
		lines := strings.Split(shown[at[0]:], "\n")
		shown = strings.Join(lines[:min(len(lines), context)], "\n")
	}
	return fmt.Sprintf("'make %s' failed; the whole output is in %s:\n%s", e.Target, e.Log, lastLines(shown))
}

var hostTrouble = regexp.MustCompile(`No space left on device|Killed signal|Cannot allocate memory|: not found`)

// IsOfSource is false if the host has run out of something, or lacks a program.
func (e *MakeError) IsOfSource() bool { return !hostTrouble.MatchString(e.Complaints) }
