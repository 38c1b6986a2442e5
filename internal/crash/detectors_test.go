package crash_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"longtail/internal/crash"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// provoked holds the bugs of testdata/provoke. Where syzkaller's title is wrong, differs says how.
// formerly is a title that the first release gave.
var provoked = []struct{ bug, title, formerly, differs string }{
	{bug: "circular", title: "possible deadlock in backwards", formerly: "possible deadlock in forwards"},
	{bug: "flush_under_mutex", title: "possible deadlock in flush_under_mutex"},
	{bug: "recursive", title: "possible deadlock in recursive"},
	{
		bug: "inconsistent", title: "inconsistent lock state in tick",
		formerly: "inconsistent lock state in inconsistent",
	},
	{bug: "irq_order", title: "possible deadlock in tick"},
	{bug: "irq_inversion", title: "possible deadlock in take_in_task"},
	{bug: "unbalanced", title: "WARNING: bad unlock balance in unbalanced"},
	{bug: "kept", title: "WARNING: lock held when returning to user space in kept"},
	{bug: "not_nested", title: "WARNING: nested lock was not taken in not_nested"},
	{bug: "sleeps", title: "BUG: sleeping function called from invalid context in sleeps"},
	{bug: "unprotected", title: "WARNING: suspicious RCU usage in unprotected"},
	{bug: "wait_context", title: "WARNING: locking bug in wait_context"},
	{bug: "freed_while_held", title: "WARNING: held lock freed in freed_while_held"},
	{bug: "no_key", title: "INFO: trying to register non-static key in no_key"},
	{bug: "leaks_in_job", title: "BUG: workqueue leaked lock or atomic in leaking_job", differs: "names the worker"},
	{bug: "bad_index", title: "UBSAN: array-index-out-of-bounds in bad_index"},
	{bug: "bad_shift", title: "UBSAN: shift-out-of-bounds in bad_shift"},
	{bug: "bad_bool", title: "UBSAN: invalid-load in bad_bool"},
	{bug: "bad_divisor", title: "UBSAN: division-overflow in bad_divisor"},
	{bug: "freed_while_armed", title: "WARNING: ODEBUG bug in freed_while_armed"},
	{bug: "overlong_copy", title: "WARNING in overlong_copy"},
	{bug: "past_the_end", title: "BUG: Right Redzone overwritten in past_the_end", differs: "blames the allocator"},
	{bug: "after_the_free", title: "BUG: Poison overwritten in after_the_free", differs: "blames the allocator"},
}

func TestRealReportsOfLockdepAndUBSAN(t *testing.T) {
	built := testenv.DebugKernel(t)
	modules, err := kernel.LinkModules(t.Context(), built.Image, []string{testenv.Module(t, built, "testdata/provoke")})
	if err != nil {
		t.Fatal(err)
	}
	guest := qemu.Config{Arch: "amd64", Kernel: built.Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}
	cfg := guests.Config{Config: guest, Procs: 1, Modules: modules}
	runner, err := guests.NewRunner(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()

	const program = "r0 = openat(0, &AUTO='/sys/kernel/debug/provoke\\x00', 1, 0)\nwrite(r0, &AUTO='%s', AUTO)"
	for _, c := range provoked {
		t.Run(c.bug, func(t *testing.T) {
			p, err := testenv.Builtin(t).Target.Parse(fmt.Sprintf(program, c.bug), prog.Trusted)
			if err != nil {
				t.Fatal(err)
			}
			outcome, err := runner.Try(t.Context(), repro.Recipe{Programs: []*prog.Prog{p}, Rounds: 1}, 10*time.Second)
			if err != nil || outcome.Report == nil {
				t.Fatalf("no crash: %v", err)
			}
			if outcome.Report.Title != c.title || outcome.Report.Corrupted != "" {
				t.Errorf("%q, %q\n%s", outcome.Report.Title, outcome.Report.Corrupted, outcome.Log)
			}
			if c.formerly != "" && !outcome.Report.Matches(c.formerly) {
				t.Errorf("it does not match %q", c.formerly)
			}
			t.Run("syzkaller", func(t *testing.T) {
				if got := crash.SyzkallersParser(t)(t, outcome.Log); (got == c.title) != (c.differs == "") {
					t.Errorf("%q, with the note %q\n%s", got, c.differs, outcome.Log)
				}
			})
		})
	}
}
