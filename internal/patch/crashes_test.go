package patch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/testenv"
)

// oldKernel crashes with a title in one of its runs. In the others, every call gives an errno.
type oldKernel struct {
	repro.Guests
	title       string
	inRun, runs int
	errno       unix.Errno
}

func (k *oldKernel) Try(_ context.Context, recipe repro.Recipe, _ time.Duration) (repro.Outcome, error) {
	k.runs++
	if k.runs == k.inRun {
		return repro.Outcome{Report: &crash.Report{Title: k.title}}, nil
	}
	calls, _ := repro.NewCalls(recipe)
	calls.Record(&exec.Result{Calls: []exec.CallResult{{Started: true, Finished: true, Errno: int(k.errno)}}})
	return repro.Outcome{Calls: calls}, nil
}

func (*oldKernel) Kernel() repro.Kernel {
	return repro.Kernel{Symbols: func() *kernel.Symbols { return nil }}
}

func TestACrashPassesOnlyIfTheUnpatchedKernelHasIt(t *testing.T) {
	for name, c := range map[string]struct {
		// crashed is how many of five runs the reproducer had crashed in; with 0 there is none.
		crashed int
		kernel  *oldKernel
		verdict string
	}{
		"a rare old crash":           {1, &oldKernel{title: "bug", inRun: 45}, Preexisting},
		"a rare new crash":           {1, &oldKernel{}, Introduced},
		"a new driver":               {5, &oldKernel{errno: unix.ENOENT}, Introduced},
		"another crash":              {5, &oldKernel{title: "other", inRun: 1}, Unverified},
		"no unpatched kernel":        {5, nil, Unverified},
		"no reproducer":              {0, &oldKernel{}, Unverified},
		"no reproducer, but its log": {0, &oldKernel{title: "bug", inRun: 2}, Preexisting},
	} {
		store := crash.NewStore(t.TempDir())
		saved, err := store.Add(&crash.Report{Title: "bug"}, "executing program 0:\ngetpid()\n", 0)
		if err == nil {
			err = saved.SetReproducer(fmt.Sprintf("# Title: bug\n# Crashed in %d of 5 runs.\ngetpid()\n", c.crashed))
		}
		if err != nil {
			t.Fatal(err)
		}
		saved, _ = store.Get(saved.ID)
		r := &Report{}
		r.AddCrash(t.Context(), testenv.Builtin(t).Target, saved, "", func() (repro.Guests, error) {
			if c.kernel == nil {
				return nil, errors.New("it does not build")
			}
			return c.kernel, nil
		})
		if r.Crashes[0].Verdict != c.verdict || r.Fails() == (c.verdict == Preexisting) {
			t.Errorf("%s: %+v", name, r.Crashes)
		}
	}

	r := &Report{}
	r.AddCrash(t.Context(), nil, crash.Crash{Title: "unsaved"}, "", nil)
	if !r.Fails() || !strings.Contains(r.Crashes[0].Reason, "could not be saved") {
		t.Errorf("%+v", r.Crashes)
	}
}

func TestOnlyAPatchThatNoKernelIsBuiltFromNeedsNoTest(t *testing.T) {
	for path, needsTest := range map[string]bool{
		"Documentation/a.c": false, "MAINTAINERS": false, "fs/Kconfig": true, "fs/f.c": true,
	} {
		for _, after := range [][]byte{[]byte("new\n"), nil} {
			p := &Patch{}
			if err := p.compare(t.Context(), path, []byte("old\n"), after); err != nil {
				t.Fatal(err)
			}
			if r := NewReport(p, kernel.Gates{Source: fstest.MapFS{}}); r.Untested() != needsTest {
				t.Errorf("%s: %s", path, r.Headline())
			}
		}
	}
}

func (*oldKernel) Expect(string) {}
