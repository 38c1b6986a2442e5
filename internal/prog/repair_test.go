package prog_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

var address = regexp.MustCompile(`&\(0x[0-9a-f]+\)=`)

func TestRepair(t *testing.T) {
	target := testenv.Builtin(t).Target
	for _, c := range []struct{ name, text, call, want, fix string }{
		{
			"prose and fences",
			"Sure! Here it is (as asked):\n```c\n1. getpid(); getuid() // who\n```\nThis calls getpid(2).", "",
			"getpid()\ngetuid()", "text around",
		},
		{
			"an invented variant", "r0 = socket$udp_inet(2, 2, 0)\nlisten$foo(r0, 1)", "",
			"r0 = socket$inet_udp(AF_INET, SOCK_DGRAM, 0x0)\nlisten(r0, 0x1)", "took the unknown call",
		},
		{"a call that is none", "printf(\"hi\")\ngetpid()", "", "getpid()", `dropped the unknown call "printf"`},
		{
			"a missing argument in the middle", "int fd = eventfd(0)\nioctl$FS_IOC_SETFLAGS(fd, &AUTO=0)", "",
			"r0 = eventfd(0x0)\nioctl$FS_IOC_SETFLAGS(r0, FS_IOC_SETFLAGS, &0x0)", "takes 3 arguments",
		},
		{
			"a result that is no resource", "r0 = eventfd(0)\nr1 = fsync(r0)\nclose(r1)", "",
			"r0 = eventfd(0x0)\nfsync(r0)\nclose(r0)", "which is no resource",
		},
		{
			"a result in memory", "p = pipe(&AUTO)\nclose(p)", "",
			"pipe(&{<r0=>0xffffffffffffffff, 0xffffffffffffffff})\nclose(r0)", "stores in memory",
		},
		{
			"C's values", `mkdir("/tmp/a", (mode_t)(1 << 8))`, "", `mkdir(&'./tmp_a\x00', S_IRUSR)`,
			"into the program's directory",
		},
		{
			"fields by name", "nanosleep(&{.tv_nsec = 5,\n   .tv_sec = -1}, NULL)", "",
			"nanosleep(&{0xffffffffffffffff, 0x5}, 0x0)", "field's name",
		},
		{"a cut-off line", `write(1, &AUTO="00112233445`, "", `write(0x1, &"0011223344", 0x5)`, "missing ')'"},
		{"the target is missing", "eventfd(0)", "close", "r0 = eventfd(0x0)\nclose(r0)", "added close"},
		{
			"a runaway", "getuid()\n" + strings.Repeat("getpid()\n", 100) + "getgid()", "",
			"getuid()\n" + strings.Repeat("getpid()\n", 38) + "getgid()", "dropped 62 calls",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			repaired, err := target.RepairFor(c.text, c.call)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.TrimSpace(address.ReplaceAllString(repaired.Prog.NamedText(), "&")); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
			if fixes := strings.Join(repaired.Fixes, "\n"); fixes == "" || !strings.Contains(fixes, c.fix) {
				t.Errorf("no %q in\n%s", c.fix, fixes)
			}
		})
	}
	for _, text := range []string{"", "I cannot help with that.", "x(" + strings.Repeat("a", prog.MaxRepairSize)} {
		if repaired, err := target.RepairFor(text, "close"); err == nil {
			t.Errorf("%.20q became %s", text, repaired.Text)
		}
	}
}

func TestNamedConstantsAreReadWrittenAndNotExported(t *testing.T) {
	target := testenv.Builtin(t).Target
	const named, numeric = "open(0x0, O_RDWR|O_CREAT|0x10000000, 0x0)\n", "open(0x0, 0x10000042, 0x0)\n"
	if p := testenv.Parse(t, target, named); p.NamedText() != named || p.Text() != numeric ||
		target.Portable(named) != numeric {
		t.Error(p.NamedText(), p.Text(), target.Portable(named))
	}
	if _, err := target.Parse("open(0, O_RDWR|O_CRAT, 0)", prog.Lenient); err == nil ||
		!strings.Contains(err.Error(), "did you mean O_CREAT?") {
		t.Error(err)
	}
}

func checkRepair(t *testing.T, target *prog.Target, text string, wanted *prog.Syscall) {
	repaired, err := target.Repair(text, wanted)
	if err != nil && !strings.Contains(err.Error(), "no call that can be mended") && len(text) <= prog.MaxRepairSize {
		t.Fatalf("%v\n%s", err, text)
	}
	if err == nil &&
		(repaired.Prog.Validate() != nil || wanted != nil && !slices.Contains(repaired.Prog.Syscalls(), wanted)) {
		t.Fatalf("%v\n%s\n%s", repaired.Prog.Validate(), text, repaired.Text)
	}
}

func TestRepairKeepsValidProgramsAndMendsDamagedOnes(t *testing.T) {
	eachSeed(t, 150, func(t *testing.T, g *prog.Generator, rnd *rand.Rand) {
		p := g.Generate(rnd, nil, 3)
		text, wanted := p.NamedText(), p.Calls[0].Meta
		if repaired, err := p.Target.Repair(text, wanted); err != nil || repaired.Text != text ||
			len(repaired.Fixes) > 0 || repaired.Prog.Text() != p.Text() {
			t.Fatalf("%v\n%s\n%+v", err, text, repaired)
		}
		for range 1 + rnd.IntN(6) {
			const junk = `(){}[],&@='"<>|-/ #r`
			at, piece := rnd.IntN(len(text)+1), rnd.IntN(len(junk))
			text = text[:at] + junk[piece:piece+rnd.IntN(2)] + text[min(at+rnd.IntN(12), len(text)):]
		}
		checkRepair(t, p.Target, text, wanted)
	})
}

func FuzzRepair(f *testing.F) {
	target := featureTarget(f)
	f.Add("r0 = syz_make(-1|X_Y)\nsyz_bytes(\"a\\0\", sizeof(x), &(1-2), &f, {.a=[1,")
	f.Add("syz_condition(&AUTO={1, (int)2, @x={}, ...})\nsyz_pages(3=4, f(1))")
	f.Fuzz(func(t *testing.T, text string) { checkRepair(t, target, text, nil) })
}
