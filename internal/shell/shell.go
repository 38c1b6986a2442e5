// Package shell gives a user a root shell in a guest, with a reproducer at hand.
package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/exec/native"
	"longtail/internal/guests"
	"longtail/internal/kernel"
)

// Options says what the guest is to have, and to do.
type Options struct {
	Guest guests.Config
	// Reproducer is a C file's text, or "".
	Reproducer string
	// Command is run in the place of an interactive shell.
	Command string
	// Share is a directory of the host's that the guest gets as /share, or "".
	Share    string
	ReadOnly bool
	// Debug has gdb take the terminal, and stop the kernel when it begins a report.
	Debug bool
	// Input is the user's terminal. Output gets what the guest's shell prints.
	Input  *os.File
	Output io.Writer
	Log    *slog.Logger
}

// Result says how a shell has ended.
type Result struct {
	// Status is the shell's, or -1 if the guest went down first.
	Status int `json:"status"`
	// Crash is nil unless the kernel has made a report.
	Crash *crash.Report `json:"crash,omitempty"`
}

// Run returns once the shell has ended, or its guest.
func Run(ctx context.Context, opts Options) (Result, error) {
	cfg := &opts.Guest
	if err := errors.Join(opts.addFiles(ctx), opts.addShare()); err != nil {
		return Result{}, err
	}
	var debugger *debugger
	if opts.Debug {
		var err error
		debugger, err = newDebugger(cfg)
		if err != nil {
			return Result{}, err
		}
		defer debugger.close()
	}
	session, err := guests.StartShell(ctx, *cfg, opts.Log)
	if err != nil {
		return Result{}, err
	}
	defer session.Close()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(opts.Output, session.Port) })
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	switch {
	case opts.Debug:
		err = debugger.run(ctx, session, opts)
		stop()
	case opts.Command == "":
		err = session.Begin(true)
		defer opts.connectTerminal(session, stop)()
	default:
		err = session.Begin(false)
	}
	if err != nil {
		return Result{}, err
	}
	status, report := session.Wait(ctx)
	session.Kill()
	output.Wait()
	return Result{status, report}, nil
}

// script is what the guest's shell starts with.
const script = `/bin/busybox --install -s /bin
mkdir -p /tmp /root /share
export HOME=/root PS1='guest:\w# '
cd /root
if [ -e /longtail-share ]; then
	mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap share /share || exit 125
fi
if [ -e /longtail-command ]; then
	sh /longtail-command </dev/null
else
	[ -e repro ] && echo "./repro runs the reproducer, and repro.c is its source."
	[ -e /longtail-share ] && echo "/share is the host's folder."
	echo "Ctrl-D leaves, and so does Ctrl-] if the guest hangs."
	sh -i
fi
status=$?
# Whatever is still on its way to the host must arrive before the terminal is hung up.
stty "$(stty -g)"
exit $status
`

func (o *Options) addFiles(ctx context.Context) (err error) {
	files := guests.Files{"longtail-shell": []byte(script)}
	if o.Debug && o.Command == "" && o.Reproducer == "" {
		return diag.Usagef("--gdb needs something to run: a crash, a reproducer or --run")
	}
	if o.Debug {
		o.Command = cmp.Or(o.Command, "./repro; sleep 2147483647")
	}
	if o.Command != "" {
		files["longtail-command"] = []byte(o.Command + "\n")
	}
	if o.Share != "" {
		files["longtail-share"] = nil
	}
	if o.Reproducer != "" {
		files["root/repro.c"] = []byte(o.Reproducer)
		files["root/repro"], err = native.CompileObserved(ctx, o.Guest.Arch, o.Reproducer)
	}
	return cmp.Or(err, o.Guest.AddFiles(files))
}

func (o *Options) addShare() error {
	if o.Share == "" {
		return nil
	}
	dir, _ := filepath.Abs(o.Share)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return diag.Usagef("--share takes a directory, and %s is none", o.Share)
	}
	config, _ := kernel.ReadConfig(o.Guest.Kernel)
	for _, option := range []string{"VIRTIO_PCI", "NET_9P_VIRTIO", "9P_FS"} {
		if len(config) > 0 && config[option] != "y" {
			return fmt.Errorf("--share needs CONFIG_%s=y, which %s lacks", option, o.Guest.Kernel)
		}
	}
	share := "local,mount_tag=share,security_model=none,multidevs=remap,path=" + strings.ReplaceAll(dir, ",", ",,")
	if o.ReadOnly {
		share += ",readonly=on"
	}
	o.Guest.Args = append(slices.Clip(o.Guest.Args), "-virtfs", share)
	return nil
}

// connectTerminal passes the user's keys on, Ctrl-C too, and returns what restores the terminal.
func (o *Options) connectTerminal(session *guests.Shell, leave func()) (restore func()) {
	const leaveKey = 0x1d
	restore = func() {}
	if state, err := term.MakeRaw(int(o.Input.Fd())); err == nil {
		restore = func() { _ = term.Restore(int(o.Input.Fd()), state) }
	}
	go func() {
		for keys := make([]byte, 1024); ; {
			count, err := o.Input.Read(keys)
			if bytes.IndexByte(keys[:count], leaveKey) >= 0 {
				leave()
				return
			}
			session.Type(keys[:count])
			if err != nil {
				session.Type([]byte("\nexit\n"))
				return
			}
		}
	}()
	return restore
}
