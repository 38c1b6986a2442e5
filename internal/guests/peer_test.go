package guests

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"longtail/internal/calls"
	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// peerTest is one of syzkaller's own test programs. A comment after a call names its errno.
type peerTest struct {
	name string
	prog *prog.Prog
	want []string
}

var (
	otherSetUp = regexp.MustCompile(
		`(?m)^#\s*requires:.*(manual|-sandbox=none|\ssandbox=[^n]|\ssandbox=namespace|\sarch=[^a]|\sarch=arm|-arch=amd64|-threaded|snapshot)`)
	errnoNote = regexp.MustCompile(`\)\s*#\s*(\w+)\s*$`)
)

func peerTests(t *testing.T) (tests []peerTest) {
	paths, _ := filepath.Glob(filepath.Join(testenv.SyzkallerDir(t), "sys/linux/test/*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if otherSetUp.Match(text) {
			continue
		}
		p, err := testenv.SyzkallerTarget(t).Parse(string(text), prog.Lenient)
		if err != nil {
			t.Fatal(path, err)
		}
		test := peerTest{name: filepath.Base(path), prog: p}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				test.want = append(test.want, append(errnoNote.FindStringSubmatch(line), "", "")[1])
			}
		}
		tests = append(tests, test)
	}
	return tests
}

func (test peerTest) check(result *exec.Result) string {
	for i, call := range result.Calls {
		got := "unfinished"
		if call.Finished {
			got = strings.Replace(unix.ErrnoName(unix.Errno(call.Errno)), "ENOTSUP", "EOPNOTSUPP", 1)
		}
		if want := strings.TrimPrefix(test.want[i], "blocked"); got != want && (want != "unexecuted" || call.Finished) {
			return fmt.Sprintf("call %d, %s, gives %q and not %q", i, test.prog.Calls[i].Meta.Name, got, want)
		}
	}
	return ""
}

// knownToDiffer lists the programs whose calls all pass the probes, and that give another errno on the
// default kernel. Most need an option, such as binder or fscrypt, that no probe sees to be missing.
var knownToDiffer = map[string][]string{
	"native": {
		"binder", "binfmt", "caps", "cgroup", "execve_elf", "file_immutable", "fscrypt_ext4", "fscrypt_f2fs", "ipc",
		"syz_clone3", "syz_mount_image", "vnet_tun",
	},
	"stock": {
		"binder", "caps", "cgroup", "execve_elf", "file_immutable", "fscrypt_ext4", "nvme", "nvme_h2c_pdu",
		"syz_clone3", "syz_mount_image", "vnet_tun",
	},
}

func TestSyzkallersOwnProgramsGiveTheirErrnos(t *testing.T) {
	target, tests := testenv.SyzkallerTarget(t), peerTests(t)
	checkout, err := flatrpc.OpenCheckout(testenv.SyzkallerDir(t), "", target)
	if err != nil {
		t.Fatal(err)
	}
	for name, stock := range map[string]*Stock{"native": nil, "stock": {Checkout: checkout}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := Config{
				Config: qemu.Config{Kernel: testenv.Kernel(t, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 2048},
				Procs:  1, Stock: stock,
			}
			guests, executor, err := Launch(t.Context(), cfg, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			runner := &Runner{guests: guests}
			runner.serve(t.Context(), executor)
			defer runner.Close()
			passed := 0
			for _, test := range supported(runner.guest, runner.queue, executor, target, tests) {
				var problem string
				crash, err := runner.Run(t.Context(), exec.Request{Prog: test.prog, Fresh: true},
					func(result *exec.Result) { problem = test.check(result) })
				switch {
				case err != nil || crash != nil:
					t.Errorf("%s: %v %+v", test.name, err, crash)
				case problem == "":
					passed++
				case !slices.Contains(knownToDiffer[name], test.name):
					t.Errorf("%s: %s", test.name, problem)
				default:
					t.Logf("%s: %s", test.name, problem)
				}
			}
			t.Logf("%d programs give their errnos", passed)
			if passed < 5 {
				t.Error("too few")
			}
		})
	}
}

func supported(
	ctx context.Context, queue *exec.Queue, executor exec.Executor, target *prog.Target, tests []peerTest,
) []peerTest {
	var made []*prog.Syscall
	tests = slices.DeleteFunc(slices.Clone(tests), func(test peerTest) bool {
		return slices.ContainsFunc(test.prog.Calls, func(c *prog.Call) bool {
			return executor.Unsupported(c.Meta) != ""
		})
	})
	for _, test := range tests {
		for _, c := range test.prog.Calls {
			made = append(made, c.Meta)
		}
	}
	slices.SortFunc(made, func(a, b *prog.Syscall) int { return a.ID - b.ID })
	reasons, _ := calls.Probe(ctx, queue, target, slices.Compact(made))
	return slices.DeleteFunc(tests, func(test peerTest) bool {
		return slices.ContainsFunc(test.prog.Calls, func(c *prog.Call) bool { return reasons[c.Meta] != "" })
	})
}
