package flatrpc

import (
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/prog"
)

// Checkout is a built copy of syzkaller. Its executor knows calls only by their places in a table,
// so a table from other descriptions would silently run other calls.
type Checkout struct {
	Dir string
	// Executor is the binary itself.
	Executor []byte

	table *prog.Target
	// anyVariant gives a call of the table for each kernel call's name.
	anyVariant               map[string]*prog.Syscall
	gitRevision, syzRevision string
}

var (
	generatedRevision = regexp.MustCompile(`(?s)#if GOOS_linux\b.*?#if GOARCH_amd64\b.*?#define SYZ_REVISION "(\w+)"`)
	generatedTable    = regexp.MustCompile(`(?s)#if GOOS_linux\b.*?#if GOARCH_amd64\b(.*?)#endif`)
	generatedCall     = regexp.MustCompile(`(?m)^\s*\{"([^"]+)"`)
)

// OpenCheckout reads a checkout, given its compiled descriptions. Executor is the binary's path, or
// "" for the checkout's own.
func OpenCheckout(dir, executor string, table *prog.Target) (*Checkout, error) {
	if executor == "" {
		executor = filepath.Join(dir, "bin", "linux_amd64", "syz-executor")
	}
	binary, err := os.ReadFile(executor)
	if err != nil {
		return nil, fmt.Errorf("no syz-executor: %w; build syzkaller in %s", err, dir)
	}
	c := &Checkout{Dir: dir, Executor: binary, table: table, anyVariant: map[string]*prog.Syscall{}}
	for _, call := range slices.Backward(table.Syscalls) {
		if !call.Pseudo {
			c.anyVariant[call.CallName] = call
		}
	}
	if head, err := osexec.Command("git",
		"--git-dir", filepath.Join(dir, ".git"), "rev-parse", "HEAD").Output(); err == nil {
		c.gitRevision = strings.TrimSpace(string(head))
	}
	// The headers that the build generated show edits that no commit does.
	header, _ := os.ReadFile(filepath.Join(dir, "executor", "defs.h"))
	if match := generatedRevision.FindSubmatch(header); match != nil {
		c.syzRevision = string(match[1])
	}
	if c.gitRevision == "" && c.syzRevision == "" {
		return nil, fmt.Errorf(
			"the revision of %s is unknown, so its executor cannot be checked; use a git checkout, and build it there",
			dir)
	}
	header, _ = os.ReadFile(filepath.Join(dir, "executor", "syscalls.h"))
	if match := generatedTable.FindSubmatch(header); match != nil {
		same := func(built [][]byte, call *prog.Syscall) bool { return string(built[1]) == call.Name }
		if !slices.EqualFunc(generatedCall.FindAllSubmatch(match[1], -1), table.Syscalls, same) {
			return nil, fmt.Errorf(
				"the descriptions in %s have changed since its executor was built, so IDs would name other calls; build it again", dir)
		}
	}
	return c, nil
}

func (c *Checkout) checkRevision(hello connectRequest) error {
	mismatch := func(what, got, want string) error {
		return fmt.Errorf(
			"revision mismatch: syz-executor has %s %.50q, and %s has %q, so IDs would name other calls; build the executor from that checkout",
			what, got, c.Dir, want)
	}
	switch {
	case hello.arch != c.table.Name:
		return mismatch("the architecture", hello.arch, c.table.Name)
	case c.gitRevision != "" && strings.TrimSuffix(hello.gitRevision, "+") != c.gitRevision:
		return mismatch("the commit", hello.gitRevision, c.gitRevision)
	case c.syzRevision != "" && hello.syzRevision != c.syzRevision:
		return mismatch("the descriptions' hash", hello.syzRevision, c.syzRevision)
	}
	return nil
}

// entry finds a call of any descriptions in the table: by its name, or else as the same kernel call.
func (c *Checkout) entry(call *prog.Syscall) *prog.Syscall {
	if exact := c.table.Syscall(call.Name); exact != nil {
		return exact
	}
	return c.anyVariant[call.CallName]
}

func (c *Checkout) callWord(call *prog.Syscall) uint64 { return uint64(c.entry(call).ID) }
