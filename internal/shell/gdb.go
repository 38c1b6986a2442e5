package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"longtail/internal/exec/native"
	"longtail/internal/guests"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
)

// reporters are the functions with which the kernel's detectors begin a report. A kernel has some of them.
var reporters = []reporter{
	{function: "kasan_report"}, {function: "kasan_report_invalid_free"}, {function: "kmsan_report"},
	{function: "kcsan_report_known_origin"}, {function: "kfence_report_error"}, {function: "ubsan_prologue"},
	{"__warn", "r8"}, {"die", "rsi"}, {"die_addr", "rsi"}, {"__die", "rsi"},
	{function: "debug_locks_off"}, {function: "dump_stack_lvl"}, {function: "panic"},
}

type reporter struct {
	function string
	// trapRegister is the one in which it gets the struct pt_regs of a trap on x86-64, if it does.
	trapRegister string
}

func reportersOf(symbols *kernel.Symbols) []reporter {
	known := symbols.FunctionNames()
	return slices.DeleteFunc(slices.Clone(reporters), func(r reporter) bool { return !known[r.function] })
}

// debugger is gdb, and the socket at which QEMU waits for it.
type debugger struct{ dir string }

func newDebugger(cfg *guests.Config) (*debugger, error) {
	if err := hostdeps.Require("--gdb", gdbFor(cfg.Arch)); err != nil {
		return nil, err
	}
	// Only this user may reach the socket, which gives all power over the guest.
	dir, err := os.MkdirTemp("", "longtail-gdb")
	if err != nil {
		return nil, err
	}
	d := &debugger{dir}
	cfg.Args = append(slices.Clip(cfg.Args), "-gdb", "chardev:gdb",
		"-chardev", "socket,id=gdb,server=on,wait=off,path="+strings.ReplaceAll(d.socket(), ",", ",,"))
	return d, nil
}

func gdbFor(arch string) hostdeps.Dep {
	if arch == "arm64" {
		return hostdeps.Dep{Name: "gdb-multiarch", Package: "gdb-multiarch"}
	}
	return hostdeps.GDB
}

func (d *debugger) socket() string { return filepath.Join(d.dir, "socket") }

func (d *debugger) close() { os.RemoveAll(d.dir) }

// run lets the guest's command start once gdb has its breakpoints in place, and waits for gdb.
func (d *debugger) run(ctx context.Context, session *guests.Shell, opts Options) error {
	cfg := opts.Guest
	symbols, err := kernel.ReadSymbols(cmp.Or(cfg.Vmlinux, cfg.Kernel), cfg.Source, cfg.Modules...)
	if err != nil {
		return err
	}
	// Such a kernel is compiled with -fno-var-tracking, and gdb then reads variables from registers that have moved on.
	config, _ := kernel.ReadConfig(cfg.Kernel)
	isReduced := config["DEBUG_INFO_REDUCED"] == "y"
	if isReduced {
		opts.Log.Warn("this kernel's debug information has right lines, but may give wrong values of variables",
			"cure", "build it with a --fragment that has '# CONFIG_DEBUG_INFO_REDUCED is not set'")
	}
	if err := errors.Join(session.Pause(), session.Begin(false)); err != nil {
		return err
	}
	args := []string{"-q", "-iex", "set auto-load off", "-iex", "set confirm off", "-iex", "set pagination off"}
	if isReduced {
		args = append(args, "-iex", "set print frame-arguments presence")
	}
	if symbols.Tree != "" {
		args = append(args, "--directory", symbols.Tree)
	}
	stops := reportersOf(symbols)
	for _, command := range d.commands(stops, cfg.Modules, session.Console().Text()) {
		args = append(args, "-ex", command)
	}
	if cfg.Arch != "arm64" {
		script := filepath.Join(d.dir, "rewind")
		if err := os.WriteFile(script, []byte(rewindScript(stops)), 0o600); err != nil {
			return err
		}
		args = append(args, "-x", script)
	}
	args = append(args, "-ex", "backtrace")
	vmlinux, _ := filepath.Abs(symbols.Objects[0])
	// Ctrl-C is gdb's, to stop the guest with, so its end does not follow ctx.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), gdbFor(cfg.Arch).Name, append(args, vmlinux)...)
	cmd.Stdin = opts.Input
	cmd.Stdout = opts.Output
	cmd.Stderr = opts.Output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	return cmd.Run()
}

func (d *debugger) commands(stops []reporter, modules []kernel.Module, console string) (commands []string) {
	for _, m := range modules {
		object, _ := filepath.Abs(m.Object)
		command := "add-symbol-file " + strconv.Quote(object)
		sections := native.SectionsOf(console, m.Name)
		for _, name := range slices.Sorted(maps.Keys(sections)) {
			command += fmt.Sprintf(" -s %s %#x", name, sections[name])
		}
		if len(sections) > 0 {
			commands = append(commands, command)
		}
	}
	commands = append(commands, "target remote "+d.socket())
	for _, r := range stops {
		commands = append(commands, "break *"+r.function)
	}
	return append(commands, "continue")
}
