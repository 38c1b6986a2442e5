package guests

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strconv"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec/native"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

// Shell is a guest that runs a script on its terminal, and no executor.
type Shell struct {
	*qemu.Guest
	launcher *Launcher
}

// StartShell boots one. Cfg's Files must hold the script, as longtail-shell.
func StartShell(ctx context.Context, cfg Config, log *slog.Logger) (*Shell, error) {
	l, err := newLauncher(cfg, log)
	if err == nil {
		l.Initramfs, err = native.Initramfs(ctx, l.Arch, nil, l.Modules...)
	}
	if err != nil {
		return nil, err
	}
	guest, err := bootFirst(ctx, &l.Config, log, func() (*qemu.Guest, error) {
		return native.BootShell(ctx, l.Config.Config)
	})
	if failure, ok := errors.AsType[*vm.BootError](err); ok {
		err = l.explain(failure)
	}
	if err != nil {
		return nil, err
	}
	return &Shell{guest, l}, nil
}

// Begin lets the script start. Its terminal is raw, unless a person is to type at it.
func (s *Shell) Begin(interactive bool) error {
	kind := "r"
	if interactive {
		kind = "i"
	}
	_, err := s.Port.WriteString(kind)
	return err
}

// Type sends keys. Those for a guest that has gone are lost.
func (s *Shell) Type(keys []byte) { _, _ = s.Port.Write(keys) }

var shellEnded = regexp.MustCompile(`longtail: the shell has ended with status (\d{1,3})\.`)

// Wait returns the script's status, or -1 if it has not ended when the guest or ctx does, and any report.
func (s *Shell) Wait(ctx context.Context) (status int, report *crash.Report) {
	status = -1
	for isUp := true; isUp && status < 0; {
		select {
		case <-ctx.Done():
			isUp = false
		case <-s.Down():
			isUp = false
		case <-time.After(50 * time.Millisecond):
		}
		if match := shellEnded.FindStringSubmatch(s.Console().Text()); match != nil {
			status, _ = strconv.Atoi(match[1])
		}
	}
	report = s.launcher.Filter.Parse(s.Console().Text())
	if report != nil {
		s.launcher.Symbolize(report)
	}
	return status, report
}
