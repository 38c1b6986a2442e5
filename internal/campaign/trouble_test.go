package campaign

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

// troubleConfig is for guests that have the module of testdata/trouble.
func troubleConfig(t *testing.T, built *kernel.Built, cmdline ...string) GuestConfig {
	modules, err := kernel.LinkModules(t.Context(), built.Image, []string{testenv.Module(t, built, "testdata/trouble")})
	if err != nil {
		t.Fatal(err)
	}
	guest := vm.Config{Kernel: built.Image, Accel: vm.TCG, CPUs: 1, MemoryMiB: 1024, Cmdline: cmdline}
	return GuestConfig{Config: guest, Procs: 2, Modules: modules}
}

type troubled struct{ *Runner }

func startTroubled(t *testing.T, cfg GuestConfig) troubled {
	runner, err := NewRunner(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { runner.Close() })
	return troubled{runner}
}

// another returns a runner that shares the snapshot.
func (g troubled) another(t *testing.T) troubled {
	runner := &Runner{guests: g.guests}
	t.Cleanup(func() { runner.stopGuest() })
	return troubled{runner}
}

// writeTo returns the calls that write to a file.
func writeTo(path, text string) string {
	return fmt.Sprintf("r9 = openat(0xffffffffffffff9c, &AUTO='%s\\x00', 1, 0)\nwrite(r9, &AUTO=\"%x\", AUTO)\n", path, text)
}

func trouble(action string) string {
	return strings.ReplaceAll(writeTo("/dev/trouble", action), "r9", "r8")
}

// trusted reads a program that may name any file.
func trusted(t *testing.T, text string) *prog.Prog {
	t.Helper()
	p, err := testenv.Builtin(t).Target.Parse(text, prog.Trusted)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func requestFor(t *testing.T, text string) *exec.Request {
	return &exec.Request{Prog: trusted(t, text), Done: func(*exec.Result) {}}
}

func errnosOf(result *exec.Result) string {
	var words []string
	for _, call := range result.Calls {
		switch {
		case !call.Finished:
			words = append(words, "-")
		case call.Errno == 0:
			words = append(words, "ok")
		default:
			words = append(words, unix.ErrnoName(unix.Errno(call.Errno)))
		}
	}
	return strings.Join(words, " ")
}

// expect runs a program that must not bring the guest down.
func (g troubled) expect(t *testing.T, text, errnos string) {
	t.Helper()
	g.expectOf(t, trusted(t, text), errnos)
}

func (g troubled) expectOf(t *testing.T, p *prog.Prog, errnos string) {
	t.Helper()
	var got string
	report, err := g.Run(t.Context(), exec.Request{Prog: p}, func(r *exec.Result) { got = errnosOf(r) })
	if report != nil || err != nil {
		t.Fatalf("%s: %v, %+v", p.Text(), err, report)
	}
	if got != errnos {
		t.Errorf("%s: %s, want %s", p.Text(), got, errnos)
	}
}

// expectCrash runs programs side by side, until the guest goes down with a title that starts so.
func (g troubled) expectCrash(t *testing.T, title string, texts ...string) *crash.Report {
	t.Helper()
	if err := g.revive(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		g.queue.Submit(requestFor(t, text))
	}
	select {
	case <-g.guest.Done():
	case <-time.After(5 * time.Minute):
		t.Fatalf("the guest is still up, and has not shown %q", title)
	}
	loss := g.stopGuest()
	report := g.guests.diagnose(loss)
	if !strings.HasPrefix(report.Title, title) || !report.IsKernelFault() {
		t.Errorf("%q of kind %s, want the crash %q\n%s\n%s", report.Title, report.Kind, title, report.Text, loss.Console)
	}
	return report
}
