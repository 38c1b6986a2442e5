package guests

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// troubleConfig is for guests that have the module of testdata/trouble.
func troubleConfig(t *testing.T, built *kernel.Built, cmdline ...string) Config {
	modules := testenv.TroubleModule(t, built)
	guest := qemu.Config{Kernel: built.Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024, Cmdline: cmdline}
	return Config{Config: guest, Procs: 2, Modules: modules}
}

type troubled struct{ *Runner }

func startTroubled(t *testing.T, cfg Config) troubled {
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

func requestFor(t *testing.T, text string) *exec.Request {
	return &exec.Request{Prog: testenv.Trusted(t, text), Done: func(*exec.Result) {}}
}

// expect runs a program that must not bring the guest down.
func (g troubled) expect(t *testing.T, text, errnos string) {
	t.Helper()
	g.expectOf(t, testenv.Trusted(t, text), errnos)
}

func (g troubled) expectOf(t *testing.T, p *prog.Prog, errnos string) {
	t.Helper()
	var got string
	report, err := g.Run(t.Context(), exec.Request{Prog: p}, func(r *exec.Result) { got = testenv.ErrnosOf(r) })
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
	report := g.guests.Diagnose(loss)
	if !strings.HasPrefix(report.Title, title) || !report.IsKernelFault() {
		t.Errorf("%q of kind %s, want the crash %q\n%s\n%s",
			report.Title, report.Kind, title, report.Text, loss.Console)
	}
	return report
}
