package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/repro"
	"longtail/internal/testenv"
)

const selectSlot = `r0 = openat$slots(0, &AUTO='/dev/slots\x00', 2, 0)` + "\nioctl$SELECT(r0, AUTO, 0x8)\n"

// buildSlots builds a module of testdata/slots for each macro, and one named BUGGY with none that it knows.
func buildSlots(t *testing.T, macros ...string) (modules map[string]string) {
	built := testenv.Kernel(t, false)
	source, err := os.ReadFile("testdata/slots/slots.c")
	if err != nil {
		t.Fatal(err)
	}
	macros = append(macros, "BUGGY")
	dir := filepath.Dir(writeFile(t, "slots.c", string(source)))
	files := map[string]string{"Kbuild": "obj-m := " + strings.Join(macros, ".o ") + ".o\n"}
	for _, macro := range macros {
		files[macro+".c"] = fmt.Sprintf("#define %s 1\n#include \"slots.c\"\n", macro)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	out := filepath.Dir(testenv.Module(t, built, dir))
	modules = map[string]string{}
	for _, macro := range macros {
		modules[macro] = filepath.Join(out, macro+".ko")
	}
	return modules
}

// asReleased leaves out the lines that older versions did not write.
func asReleased(text string) string {
	return regexp.MustCompile(`(?m)^# (Setup|Assertions|Stack|Results):.*\n`).ReplaceAllString(text, "")
}

func TestOnlyARunThatGetsToTheCodeShowsAFix(t *testing.T) {
	t.Parallel()
	fixes := []string{"CHECKED", "CHECKED_IN_CALLER", "CHECKED_EARLIER", "RENAMED", "INLINED"}
	modules := buildSlots(t, append(fixes, "WITHOUT_COMMAND")...)
	workdir, descriptions := t.TempDir(), "builtin,"+absolute("testdata/slots/slots.txt")
	var found reproResult
	longtail(t, "repro", writeFile(t, "p", selectSlot+"ioctl$STORE(r0, AUTO)"), "--workdir", workdir, "--json",
		"--load-module", modules["BUGGY"], "--descriptions", descriptions, "--cpus", "2").exits(0).decode(&found)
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
	loose := writeFile(t, "loose.prog", strings.Replace(found.Text, "5 of 5", "100 of 100", 1))

	expect(repro.Crashes, "run 1", loose)
	for _, fix := range fixes {
		expect(repro.Fixed, "did not show", loose, "--load-module", modules[fix])
	}
	expect(repro.Undecided, "ioctl$STORE failed with ENOTTY", loose, "--load-module", modules["WITHOUT_COMMAND"])
	expect(repro.Undecided, "--cpus 1", loose, "--cpus", "1")
	expect(repro.Undecided, "--load-module", loose, "--load-module", "")

	// KCOV does not follow a call into a workqueue.
	deferred := writeFile(t, "deferred.prog", "# Title: WARNING in slots_work\n# Crashed in 100 of 100 runs.\n"+
		"# Stack: slots_work@modules/a/slots.c process_one_work@kernel/workqueue.c\n"+selectSlot+"ioctl$DEFER(r0, AUTO)")
	expect(repro.Fixed, "did not show", deferred, "--load-module", modules["CHECKED"], "--descriptions", descriptions)

	// A workdir of an older version has only its setup.json and its report to go by.
	saved, err := crash.NewStore(workdir).Find("slots_store")
	old := asReleased(strings.Replace(found.Text, "5 of 5", "100 of 100", 1))
	if err != nil || saved.Write([2]string{crash.ReproFile, old}) != nil {
		t.Fatal(err)
	}
	expect(repro.Fixed, "did not show", "slots_store", "--load-module", modules["RENAMED"])
	expect(repro.Undecided, "openat$slots failed with ENOENT", writeFile(t, "old.prog", old), "--descriptions", descriptions)

	never := strings.Replace(old, "100 of 100", "0 of 5", 1)
	if err := saved.Write([2]string{crash.ReproFile, never}); err != nil {
		t.Fatal(err)
	}
	longtail(t, "crash", "report", "slots_store", "--workdir", workdir).exits(0, "There is no reproducer yet")
	longtail(t, "repro-queue", "sync", workdir).exits(0)
	longtail(t, "repro-queue", "status", workdir).exits(0, `"claimable_entries": 1`)
}

// A netlink message is sent as well to a kernel that lacks what it asks for.
func TestCodeThatNoErrnoSpeaksOfMustBeEntered(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	const header = "# Title: WARNING in %s\n# Crashed in 100 of 100 runs.\n# Setup: {\"cpus\":\"1\"}\n" +
		"# Stack: %[1]s@%s rtnetlink_rcv_msg@net/core/rtnetlink.c __x64_sys_write@fs/read_write.c\n"
	const program = "r0 = socket$netlink(0x10, 0x3, 0x0)\nwrite(r0, &AUTO=\"1400000024000100000000000000000000000000\", AUTO)"
	for frame, reason := range map[[2]string]string{
		{"htb_init", "net/sched/sch_htb.c"}:    "neither htb_init nor any code from net/sched/sch_htb.c",
		{"veth_newlink", "drivers/net/veth.c"}: "did not get to veth_newlink",
	} {
		file := writeFile(t, "p", fmt.Sprintf(header, frame[0], frame[1])+program)
		longtail(t, "repro", file).exits(exitUndecided, reason)
	}
}
