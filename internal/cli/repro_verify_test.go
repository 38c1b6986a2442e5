package cli

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/repro"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

const selectSlot = `r0 = openat$slots(0, &AUTO='/dev/slots\x00', 2, 0)` + "\nioctl$SELECT(r0, AUTO, 0x8)\n"

// buildSlots builds the driver of testdata/slots under each name, with that name's macro defined.
func buildSlots(t *testing.T, macros map[string]string) (modules []string) {
	built := testenv.Kernel(t, false)
	source, err := os.ReadFile("testdata/slots/slots.c")
	if err != nil {
		t.Fatal(err)
	}
	names := slices.Sorted(maps.Keys(macros))
	dir := filepath.Dir(writeFile(t, "Kbuild", "obj-m := "+strings.Join(names, ".o ")+".o\n"))
	for name, macro := range macros {
		text := "#define " + macro + " 1\n" + strings.ReplaceAll(string(source), "slots", name)
		if err := os.WriteFile(filepath.Join(dir, name+".c"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	out := filepath.Dir(testenv.Module(t, built, dir))
	for _, name := range names {
		modules = append(modules, filepath.Join(out, name+".ko"))
	}
	return modules
}

func slotsDescriptions() string { return "builtin," + absolute("testdata/slots/slots.txt") }

// asReleased leaves out the lines that older versions did not write.
func asReleased(text string) string {
	return regexp.MustCompile(`(?m)^# (Setup|Assertions|Stack|Results):.*\n`).ReplaceAllString(text, "")
}

func TestAReproducerRunsInItsOwnSetup(t *testing.T) {
	t.Parallel()
	buggy, fixed := buildSlots(t, map[string]string{"slots": "BUGGY"}),
		buildSlots(t, map[string]string{"slots": "RENAMED"})
	workdir := t.TempDir()
	var found reproResult
	longtail(t, "repro", writeFile(t, "p", selectSlot+"ioctl$STORE(r0, AUTO)"), "--workdir", workdir, "--json",
		"--load-module", buggy[0], "--descriptions", slotsDescriptions(), "--cpus", "2").exits(0).decode(&found)
	if !strings.Contains(found.Text, "# Results: ok ok ?\n") {
		t.Errorf("%+v", found)
	}
	expect := func(verdict, reason string, args ...string) {
		t.Helper()
		status := map[string]int{repro.Fixed: 0, repro.Crashes: 1, repro.Undecided: exitUndecided}[verdict]
		var v repro.Verification
		longtail(t, append([]string{"repro", "--json", "--workdir", workdir}, args...)...).exits(status).decode(&v)
		if v.Verdict != verdict || !strings.Contains(v.Reason, reason) {
			t.Errorf("%q: %+v", args, v)
		}
	}
	// One that has crashed more often needs fewer runs, which keeps the test short.
	text := strings.Replace(found.Text, "5 of 5", "100 of 100", 1)
	loose := writeFile(t, "loose.prog", text)
	expect(repro.Crashes, "run 1", loose)
	expect(repro.Undecided, "--cpus 1", loose, "--cpus", "1")
	expect(repro.Undecided, "fewer modules; openat$slots failed with ENOENT", loose, "--load-module", "")

	// A workdir of an older version has only its setup.json and its report to go by.
	old := asReleased(text)
	saved, err := crash.NewStore(workdir).Find("slots_store")
	if err != nil || saved.Write([2]string{crash.ReproFile, old}) != nil {
		t.Fatal(err)
	}
	expect(repro.Fixed, "did not show", "slots_store", "--load-module", fixed[0])

	never := strings.Replace(old, "100 of 100", "0 of 5", 1)
	if err := saved.Write([2]string{crash.ReproFile, never}); err != nil {
		t.Fatal(err)
	}
	longtail(t, "crash", "report", "slots_store", "--workdir", workdir).exits(0, "There is no reproducer yet")
	longtail(t, "repro-queue", "sync", workdir).exits(0)
	longtail(t, "repro-queue", "status", workdir).exits(0, `"claimable_entries": 1`)
}

// One guest has every version of the driver, each under a name of its own.
func TestOnlyARunThatGetsToTheCodeShowsAFix(t *testing.T) {
	t.Parallel()
	modules := buildSlots(t, map[string]string{
		"inside": "CHECKED", "caller": "CHECKED_IN_CALLER", "earlier": "CHECKED_EARLIER", "renamed": "RENAMED",
		"inlined": "INLINED", "older": "WITHOUT_COMMAND",
	})
	a := &app{log: slog.New(slog.DiscardHandler)}
	target, err := a.loadTarget(specOf(slotsDescriptions(), ""))
	if err != nil {
		t.Fatal(err)
	}
	guest := guestFlags{modules: modules}
	guest.Config.Config = qemu.Config{Kernel: testenv.Kernel(t, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}
	guest.Procs = 2
	runner, err := a.startRunner(t.Context(), &guest)
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()

	const (
		title = "# Title: KASAN: slab-out-of-bounds Write in slots_store\n"
		stack = "# Stack: slots_store@modules/a/slots.c slots_ioctl@modules/a/slots.c __x64_sys_ioctl@fs/ioctl.c\n"
		store = selectSlot + "ioctl$STORE(r0, AUTO)"
		whole = title + stack + "# Results: ok ok ?\n" + store
		// KCOV does not follow a call into a workqueue.
		deferred = "# Title: WARNING in slots_work\n" +
			"# Stack: slots_work@modules/a/slots.c process_one_work@kernel/workqueue.c\n" + selectSlot +
			"ioctl$DEFER(r0, AUTO)"
		// A netlink message is sent as well to a kernel that lacks what it asks for.
		netlink = " rtnetlink_rcv_msg@net/core/rtnetlink.c __x64_sys_write@fs/read_write.c\n" +
			"r0 = socket$netlink(0x10, 0x3, 0x0)\n" +
			`write(r0, &AUTO="1400000024000100000000000000000000000000", AUTO)`
	)
	// A reason of "" stands for the verdict "fixed".
	for _, c := range []struct{ driver, text, reason string }{
		{"inside", whole, ""},
		{"caller", whole, ""},
		{"earlier", whole, ""},
		{"renamed", whole, ""},
		{"inlined", whole, ""},
		{"inside", deferred, ""},
		{"caller", title + store, ""},
		{"renamed", title + store, ""},

		{"older", whole, "ioctl$STORE failed with ENOTTY"},
		{"absent", title + store, "openat$slots failed with ENOENT"},
		{"inside", title + stack + selectSlot + "exit_group(0x0)\nioctl$STORE(r0, AUTO)", "ioctl$STORE was never made"},
		{"earlier", whole + " (fail_nth: 9)", ""},
		{"inside", strings.Replace(whole, "0x8", "0x1", 1) + " (fail_nth: 30)", "did not come to its fault"},
		{"inside", "# Title: KMSAN: uninit-value in slots_store\n" + store, "lacks CONFIG_KMSAN"},
		{
			"", "# Stack: htb_init@net/sched/sch_htb.c" + netlink,
			"neither htb_init nor any code from net/sched/sch_htb.c",
		},
		{"", "# Stack: veth_newlink@drivers/net/veth.c" + netlink, "did not get to veth_newlink"},
	} {
		text := strings.NewReplacer("$slots", "$slots", "slots", c.driver).Replace(c.text)
		r, _, err := repro.Read(target, "# Crashed in 100 of 100 runs.\n"+text)
		if err != nil {
			t.Fatal(err)
		}
		v, err := repro.Verify(t.Context(), runner, repro.Check{Reproducer: r})
		if err != nil || (v.Verdict == repro.Fixed) != (c.reason == "") || !strings.Contains(v.Reason, c.reason) {
			t.Errorf("%v, %+v\n%s", err, v, text)
		}
	}
}
