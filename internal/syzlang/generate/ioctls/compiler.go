package ioctls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"longtail/internal/diag"
	"longtail/internal/syzlang/extract"
)

// compiler runs gcc on text that follows one input. Nothing that it makes is run.
type compiler struct {
	tree    extract.Tree
	input   string
	scratch string
	command []string
	// prelude holds the headers that are read before the input.
	prelude []string
	// reduced, if set, is preprocessed text that stands for the prelude and the input.
	reduced string
}

var (
	sourcePrelude = []string{"linux/kconfig.h", "linux/compiler_types.h"}
	// Few headers include all that they need.
	headerPrelude = slices.Concat(sourcePrelude, []string{"linux/types.h", "linux/ioctl.h"})
	widePrelude   = slices.Concat(headerPrelude,
		[]string{"linux/kernel.h", "linux/fs.h", "linux/socket.h", "linux/if.h"})
)

func newCompiler(tree extract.Tree, input, module, scratch string) (*compiler, error) {
	tree.Objects = cmp.Or(tree.Objects, tree.Source)
	for _, path := range []*string{&tree.Source, &tree.Objects, &input} {
		var err error
		*path, err = filepath.Abs(*path)
		if err != nil {
			return nil, err
		}
	}
	command, err := tree.Compiler("describing ioctls")
	if err != nil {
		return nil, err
	}
	c := &compiler{tree: tree, input: input, scratch: scratch, prelude: headerPrelude}
	c.command = append(command, "-g", "-gdwarf-5", "-fno-var-tracking", "-ftoplevel-reorder", "-fno-PIE",
		"-fshort-wchar", "-fno-diagnostics-show-caret",
		"-UKBUILD_MODNAME", `-DKBUILD_MODNAME="`+module+`"`, `-DKBUILD_BASENAME="`+module+`"`,
		`-DKBUILD_MODFILE="`+module+`"`, "-D__KBUILD_MODNAME=kmod_"+module)
	if !c.isHeader() {
		c.prelude = sourcePrelude
		c.command = append(c.command, "-I"+filepath.Dir(input), "-I"+filepath.Join(filepath.Dir(input), "include"))
	}
	return c, nil
}

func (c *compiler) isHeader() bool { return strings.HasSuffix(c.input, ".h") }

// owns reports whether a file is the input or a part of its driver, rather than of the kernel's interface.
func (c *compiler) owns(file string) bool {
	if file == c.input ||
		c.isHeader() && strings.Contains(file, "/uapi/") && filepath.Base(file) == filepath.Base(c.input) {
		return true
	}
	for _, root := range []string{c.tree.Source, c.tree.Objects} {
		if inside, ok := strings.CutPrefix(file, root+"/"); ok && kernelHeader.MatchString(inside) {
			return false
		}
	}
	return filepath.IsAbs(file)
}

var kernelHeader = regexp.MustCompile(`^(arch/[^/]+/)?include/`)

// A macro can expand without end. The kernel's largest drivers need a fraction of these limits:
// seconds of CPU, KiB of memory ($0), and 512-byte blocks of output.
const (
	limits       = `ulimit -t 30; ulimit -v $0; ulimit -f 131072; exec "$@"`
	sourceMemory = "1000000"
	headerMemory = "300000"
	maxWait      = 5 * time.Minute
	maxShown     = 3
)

var (
	errorLine = regexp.MustCompile(`(?m)^.*\berror: .*$`)
	exhausted = regexp.MustCompile(`out of memory|memory exhausted|limit exceeded|Killed signal|Segmentation fault`)
)

// rejection is the compiler's refusal, as opposed to a failure to run it.
type rejection struct{ input, complaints string }

func (r rejection) Error() string {
	lines := errorLine.FindAllString(r.complaints, maxShown)
	for i, line := range lines {
		lines[i] = diag.Printable(fmt.Sprintf("%.500s", line))
	}
	return fmt.Sprintf(
		"%s does not compile; --source and --objects must name a kernel that it builds in, with its options enabled:\n    %s", r.input, strings.Join(lines, "\n    "))
}

// run compiles the input followed by text, and returns the path of the result.
func (c *compiler) run(ctx context.Context, text string, flags ...string) (string, error) {
	output := filepath.Join(c.scratch, "output")
	memory := sourceMemory
	if c.isHeader() {
		memory = headerMemory
	}
	args := slices.Concat([]string{"-c", limits, memory}, c.command, flags)
	if c.reduced != "" {
		args = append(args, "-fpreprocessed", "-fdirectives-only")
		text = c.reduced + text
	} else {
		for _, file := range slices.Concat(c.prelude, []string{c.input}) {
			args = append(args, "-include", file)
		}
	}
	limited, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	cmd := exec.CommandContext(limited, "sh", append(args, "-o", output, "-x", "c", "-")...)
	cmd.Dir, cmd.Stdin, cmd.Env = c.scratch, strings.NewReader(text),
		append(os.Environ(), "LC_ALL=C", "TMPDIR="+c.scratch)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	complaints, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil || exhausted.Match(complaints):
		return "", fmt.Errorf(
			"%s takes the compiler too much time or memory; does a macro or an include expand without end?", c.input)
	case errorLine.Match(complaints):
		return "", rejection{c.input, string(complaints)}
	}
	return "", fmt.Errorf("compiling %s: %w: %.500s", c.input, err, diag.Printable(string(complaints)))
}

// preprocess returns the input with its includes read and its conditions settled, but its macros
// unexpanded. For a header it also finds the prelude that makes it compile.
func (c *compiler) preprocess(ctx context.Context) (string, error) {
	if c.isHeader() {
		_, err := c.run(ctx, "", "-fsyntax-only", "-fmax-errors=3")
		if errors.As(err, &rejection{}) {
			c.prelude = widePrelude
		} else if err != nil {
			return "", err
		}
	}
	output, err := c.run(ctx, "", "-E", "-dD", "-fdirectives-only")
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(output)
	return string(text), err
}
