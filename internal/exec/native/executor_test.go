package native

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"longtail/executor"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

func TestExecutorCompilesWithoutWarnings(t *testing.T) {
	for _, arch := range []string{"amd64", CompatArch} {
		if _, err := buildExecutor(t.Context(), arch, append(compilerFlags(arch), "-Werror")); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := compile(t.Context(), "amd64", executor.Observer, "", "-c", "-Wall", "-Wextra", "-Werror"); err != nil {
		t.Fatal(err)
	}
	if _, err := findCompiler("arm64", "this check"); err != nil {
		t.Skip(err)
	}
	if _, err := buildExecutor(t.Context(), "arm64", append(compilerFlags("arm64"), "-Werror")); err != nil {
		t.Fatal(err)
	}
}

// outcomes words each call's end: "ok" or its errno, after "~" if it blocked; "-" if it never returned.
func outcomes(result exec.Result) string {
	var words []string
	for _, call := range result.Calls {
		word := "ok"
		if !call.Finished {
			word = "-"
		} else if call.Errno != 0 {
			word = unix.ErrnoName(unix.Errno(call.Errno))
		}
		if call.Blocked {
			word = "~" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestGuest(t *testing.T) {
	g := startGuest(t, guestConfig(t), 1)
	target := testenv.Builtin(t).Target
	run := func(t *testing.T, text string, collect exec.Collect) exec.Result {
		p, err := target.Parse(text, prog.Trusted)
		if err != nil {
			t.Fatal(err)
		}
		return g.do(t, exec.Request{Prog: p, Collect: collect})
	}
	const pipe = "pipe(&AUTO={<r0=>0, <r1=>0})\n"
	const create = `r0 = openat(0xffffffffffffff9c, &AUTO='./file0\x00', 0xc2, 0x1ff)` + "\n"
	const udp = "r0 = socket$inet_udp(AUTO, 2, 0)\n"
	const here = "&AUTO={AUTO, 0, @loopback}, AUTO"

	// Each program runs twice: the second run fails if the first has left anything behind.
	for _, c := range []struct{ name, text, want string }{
		{"errnos", "getpid()\nclose(0x63)", "ok EBADF"},
		{"results in memory", pipe + "close(r1)\nclose(r1)\nclose(r0)", "ok ok EBADF ok"},
		{"descriptors", "close(3)\neventfd(0)\nfcntl$get(3, 1)", "EBADF ok ok"},
		{"a high descriptor", "close(0xc7)\ndup2(0, 0xc7)", "EBADF ok"},
		{"standard descriptors", "close(0)\nclose(2)", "ok ok"},
		{"every descriptor", "close_range(0, 0xffffffff, 0)\ngetpid()", "ok ok"},
		{
			"files", create + `mkdir(&AUTO='./d\x00', 0x1ff)` + "\n" + `mkdir(&AUTO='./d/e\x00', 0)` + "\n" +
				`chdir(&AUTO='./d\x00')`, "ok ok ok ok",
		},
		{"an immutable file", create + "ioctl$FS_IOC_SETFLAGS(r0, AUTO, &AUTO=0x10)", "ok ok"},
		{
			"mounts", `mkdir(&AUTO='./d\x00', 0)` + "\n" +
				`mount$new(&AUTO='none\x00', &AUTO='./d\x00', &AUTO='tmpfs\x00', 0, 0)`, "ok ok",
		},
		{
			"unmapped memory",
			"pipe(&(0x7f0000000000))\nmunmap(&(0x7f0000000000/0x1000)=nil, AUTO)\nnanosleep(&(0x7f0000000000)={0, 1}, 0)", "ok ok EFAULT",
		},
		{"credentials", "setuid(0x3e8)\nsetuid(0)\nsetgid(5)", "ok EPERM EPERM"},
		{
			"sealed memory", "mprotect(&(0x7f0000ffc000/0x1000)=nil, AUTO, 1)\nmseal(&(0x7f0000ffc000/0x1000)=nil, AUTO, 0)", "ok ok",
		},
		{"fault injection's settings", `openat(0, &AUTO='/sys/kernel/debug/failslab/probability\x00', 1, 0)`, "EROFS"},
		{
			"the supervisor's limits",
			"prlimit64(1, 2, &AUTO={1, 1}, 0)\nmseal(&(0x7f0000ffc000/0x1000)=nil, AUTO, 0)", "ok ok",
		},
		{"root again", "setgid(5)", "ok"},
		{
			"ipc", "msgget(1, 0x600)\nsemget(1, 1, 0x600)\nshmget(1, 1, 0x600)\n" +
				`mq_open(&AUTO='queue0\x00', 0xc2, 0x1ff, 0)`, "ok ok ok ok",
		},
		{
			"network", udp + "connect$inet(r0, " + here +
				")\nwrite(r0, 0, 0)\nioctl$SIOCSIFFLAGS(r0, AUTO, &AUTO={'lo', 0})", "ok ok ok ok",
		},
		{"signals", "r0 = getpid()\nkill(r0, 0xf)\nkill(r0, 0xb)\nkill(1, 9)\ngetpid()", "ok ok ok ok ok"},
		{
			"children", "wait4(0xffffffffffffffff, 0, 1, 0)\nr0 = clone(0x11, 0, 0, 0, 0)\nkill(r0, 0x13)",
			"ECHILD ok ok",
		},
		{"a blocked call is woken", pipe + `read(r0, &AUTO=""/4, AUTO)` + "\nwrite(r1, &AUTO='ab', AUTO)", "ok ~ok ok"},
		{"a call stays blocked", "pause()\ngetpid()", "~- ok"},
		{
			"more blocked calls than threads", strings.Repeat("pause()\n", 7) + "pause()\ngetpid()",
			strings.Repeat("~- ", 7) + "EINTR ok",
		},
		{"a woken call's result",
			"r0 = socket$inet_tcp(AUTO, 1, 0)\nbind$inet(r0, " + here + ")\nlisten(r0, 1)\nr1 = accept(r0, 0, 0)\n" +
				"r2 = socket$inet_tcp(AUTO, 1, 0)\nconnect$inet(r2, " + here + ")\npause()\nwrite(r1, &AUTO='a', AUTO)",
			"ok ok ok ~ok ok ok ~- ok"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for range 2 {
				if result := run(t, c.text, exec.CollectCoverage); outcomes(result) != c.want ||
					result.Status != exec.Completed {
					t.Fatalf("%v: %s, want %s", result.Status, outcomes(result), c.want)
				}
			}
		})
	}

	t.Run("the kernel accepts a computed checksum", func(t *testing.T) {
		text := udp + "bind$inet(r0, " + here + ")\nr1 = socket$inet_header(AUTO, AUTO, AUTO)\n" +
			`sendto$inet_header(r1, &AUTO=@udp={{AUTO, AUTO, 0, AUTO, 1, 0, 0x40, AUTO, AUTO, @loopback, @loopback, {[]}}, {0, 0, AUTO, AUTO, "616263"}}, AUTO, 0, ` + here + ")\n" +
			`recvfrom(r0, &AUTO=""/8, AUTO, 0x40, 0, 0)`
		if got := outcomes(run(t, text, exec.CollectNothing)); got != "ok ok ok ok ok" {
			t.Error(got)
		}
	})
	t.Run("only a tolerant request meets a changed network", func(t *testing.T) {
		connect := testenv.Parse(t, target,
			udp+"connect$inet(r0, &AUTO={AUTO, 0, @subnet=0x0a000002}, AUTO)\nioctl$SIOCSIFFLAGS(r0, AUTO, &AUTO={'dummy0', 0})")
		for i, want := range []string{"ok ok ok", "ok ENETUNREACH ok", "ok ok ok"} {
			if got := outcomes(g.do(t, exec.Request{Prog: connect, Tolerant: i < 2})); got != want {
				t.Errorf("run %d: %s, want %s", i, got, want)
			}
		}
	})
	t.Run("a loop resets nothing but descriptors", func(t *testing.T) {
		p := testenv.Parse(t, target, "close(3)\neventfd(0)\n"+create)
		if got := outcomes(g.do(t,
			exec.Request{Prog: p, Collect: exec.CollectCoverage, Loops: 2})); got != "EBADF ok EEXIST" {
			t.Error(got)
		}
	})
	t.Run("an async call does not hold up the next", func(t *testing.T) {
		result := run(t, pipe+`read(r0, &AUTO=""/4, AUTO) (async)`+"\nwrite(r1, &AUTO='ab', AUTO) (rerun: 3)\npause()",
			exec.CollectCoverage)
		if got := outcomes(result); got != "ok ok ok ~-" || len(result.Calls[1].Trace) == 0 {
			t.Error(got)
		}
	})
	t.Run("a program that dies", func(t *testing.T) {
		if result := run(t, "getpid()\nexit_group(0)\ngetpid()", exec.CollectCoverage); result.Status != exec.Died ||
			outcomes(result) != "ok - -" {
			t.Error(result.Status, outcomes(result))
		}
	})
	t.Run("a filter that kills one thread is no timeout", func(t *testing.T) {
		const killThread = "seccomp$filter(AUTO, 0, &AUTO={AUTO, &AUTO={[], {6, 0, 0}}})"
		if result := run(t, "pause()\n"+killThread+"\ngetpid()", exec.CollectCoverage); result.Status != exec.Died {
			t.Error(result.Status, outcomes(result))
		}
	})
	t.Run("a program that never ends", func(t *testing.T) {
		if result := run(t, `getrandom(&AUTO=""/0x100000, AUTO, 0) (rerun: 100000)`,
			exec.CollectNothing); result.Status != exec.TimedOut {
			t.Error(result.Status)
		}
	})
	t.Run("faults", func(t *testing.T) {
		result := run(t, "eventfd(0) (fail_nth: 1)\neventfd(0) (fail_nth: 99)", exec.CollectNothing)
		if outcomes(result) != "ENOMEM ok" || !result.Calls[0].FaultInjected || result.Calls[1].FaultInjected {
			t.Errorf("%+v", result.Calls)
		}
	})
	t.Run("comparisons", func(t *testing.T) {
		call := run(t, "fcntl$get(0, 0x123456)", exec.CollectComparisons).Calls[0]
		if !slices.ContainsFunc(call.Comparisons, func(c prog.Comparison) bool {
			return c.Const && c.A == unix.F_GETFL && c.B == 0x123456
		}) {
			t.Error(call.Comparisons)
		}
	})
	t.Run("globs", func(t *testing.T) {
		if got := g.do(t, exec.Request{Glob: "/dev/[nz]???"}).Paths; !slices.Equal(got,
			[]string{"/dev/null", "/dev/zero"}) {
			t.Error(got)
		}
	})
	t.Run("traces stay whole as the rings wrap", func(t *testing.T) {
		want := run(t, "getpid()", exec.CollectCoverage).Calls[0].Trace
		var running sync.WaitGroup
		wrong := 0
		for i := range 1500 {
			p := testenv.Parse(t, target,
				fmt.Sprintf("%swrite(r1, &AUTO=\"01\"/%d, AUTO)\ngetpid()", pipe, 1+i*37%9000))
			running.Add(1)
			g.queue.Submit(&exec.Request{Prog: p, Collect: exec.CollectCoverage, Done: func(result *exec.Result) {
				// A call can be preempted on its way out, which adds to its trace.
				if got := result.Calls[2].Trace; !result.Calls[1].Succeeded() || len(got) < len(want) ||
					!slices.Contains(got, want[2]) {
					wrong++
				}
				running.Done()
			}})
		}
		running.Wait()
		if wrong > 0 || len(want) < 3 {
			t.Errorf("%d traces are wrong", wrong)
		}
	})
	t.Run("a crash is a loss, with the program in flight", func(t *testing.T) {
		text := `r0 = openat(0, &AUTO='/sys/kernel/debug/provoke-crash/DIRECT\x00', 1, 0)` +
			"\nwrite(r0, &AUTO='BUG', AUTO)"
		status := run(t, text, exec.CollectCoverage).Status
		loss := <-g.lost
		last := loss.Recent[len(loss.Recent)-1]
		if status != exec.Lost || !strings.Contains(loss.Console, "kernel BUG at") || last.InCall == nil ||
			last.InCall.Name != "write" {
			t.Errorf("%v, %+v", status, loss)
		}
	})
}

func TestCopiesOfASnapshotAreApart(t *testing.T) {
	first, err := Boot(t.Context(), guestConfig(t), 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := first.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	// No reset removes a file from /dev.
	p, err := testenv.Builtin(t).Target.Parse(`mkdir(&AUTO='/dev/mark\x00', 0)`, prog.Trusted)
	if err != nil {
		t.Fatal(err)
	}
	executor := first
	for range 2 {
		g := serveGuest(t, executor)
		if got := outcomes(g.do(t, exec.Request{Prog: p})) + " " +
			outcomes(g.do(t, exec.Request{Prog: p})); got != "ok EEXIST" {
			t.Error(got)
		}
		executor, err = snapshot.Resume(nil)
		if err != nil {
			t.Fatal(err)
		}
	}
	executor.Close()
}

func TestSeveralProcsOnSeveralCPUs(t *testing.T) {
	cfg := guestConfig(t)
	cfg.CPUs = 2
	g := startGuest(t, cfg, 3)
	p := testenv.Parse(t, testenv.Builtin(t).Target, "pipe(&AUTO={<r0=>0, <r1=>0})\n"+`read(r0, &AUTO=""/4, AUTO)`+
		"\nwrite(r1, &AUTO='ab', AUTO)\n"+`mkdir(&AUTO='./d\x00', 0)`)
	var running sync.WaitGroup
	for range 100 {
		running.Go(func() {
			if got := outcomes(g.do(t, exec.Request{Prog: p, Collect: exec.CollectCoverage})); got != "ok ~ok ok ok" {
				t.Error(got)
			}
		})
	}
	running.Wait()
}

// The guard is tried inside a guest, since the executor must never start on the machine that tests it.
func TestExecutorRefusesAMachineThatLongtailDidNotPrepare(t *testing.T) {
	cfg := guestConfig(t, qemu.Config{}.InitramfsCmdline()...)
	guest, err := qemu.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	_, err = awaitReady(t.Context(), guest)
	if failure, ok := errors.AsType[*vm.BootError](err); !ok ||
		!strings.Contains(failure.Reason, "runs only as init of a guest") {
		t.Error(err)
	}
}

func TestWhateverTheGuestWritesIsBounded(t *testing.T) {
	p := testenv.Parse(t, testenv.Builtin(t).Target, strings.Repeat("getpid()\n", 20))
	for seed := range uint64(300) {
		rnd := rand.New(rand.NewPCG(seed, 0))
		ram := make([]byte, 16*pageSize)
		// Frames are in range, so that the walk gets past them; all else is noise, small or large.
		words := make([]uint32, len(ram)/4)
		for i := range words {
			words[i] = rnd.Uint32N(16)
		}
		copy(ram, bytesOf(words))
		e := &Executor{timeout: programTimeout, pace: 1}
		if err := e.attach(qemu.RAM{Bytes: ram}, 0, 2); err != nil {
			t.Fatal(seed, err)
		}
		var queue exec.Queue
		done := 0
		for i := range 10 {
			request := exec.Request{Prog: p, Collect: exec.Collect(i % 3), Done: func(*exec.Result) { done++ }}
			if i == 0 {
				request.Prog = nil
			}
			queue.Submit(&request)
		}
		e.source = &queue
		e.feed()
		for i := range words {
			words[i] = rnd.Uint32() >> rnd.UintN(32)
		}
		copy(ram, bytesOf(words))
		for _, proc := range e.procs {
			proc.counters.finished = rnd.Uint32N(8)
			e.collect(proc)
			proc.abandon(true, &e.decoder, &queue)
		}
		if done != 10 {
			t.Fatalf("seed %d: %d of 10 requests ended", seed, done)
		}
	}
	if err := new(Executor).attach(qemu.RAM{Bytes: make([]byte, pageSize)}, 1, 1); !errors.Is(err, errBadFrame) {
		t.Error(err)
	}
}

func TestEachNewWorkersFirstCallGetsItsTime(t *testing.T) {
	g := startGuest(t, guestConfig(t), 1)
	// The pause is well within the call's timeout, and the mount makes the next run start in a new address space.
	p, want := effect{text: `
		ppoll(0, 0, &AUTO=[0, 0x23c34600], 0, 0) => ok
		syz_mount_image(&AUTO='tmpfs\x00', &AUTO='./d\x00', 0, &AUTO='\x00', 0, 0, 0) => ok`}.parse(t,
		looseTarget(t, "amd64"))
	for run := range 6 {
		if got := outcomes(g.do(t, exec.Request{Prog: p})); got != want {
			t.Fatalf("run %d: %s", run+1, got)
		}
	}
}
