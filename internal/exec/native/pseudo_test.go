package native

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/descriptions"
	"longtail/executor"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/syzlang"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// An effect is a program whose lines each end in what the call should give.
type effect struct{ name, text string }

func image(call string) string {
	return `&AUTO="$` + base64.StdEncoding.EncodeToString([]byte(descriptions.Images(call)[0])) + `"`
}

func ifreq(name string) string { return fmt.Sprintf(`0x8933, &AUTO='%s\x00'/40`, name) }

const cwd = "0xffffffffffffff9c"

var effects = []effect{
	{"open_dev", `
		r0 = syz_open_dev(&AUTO='/dev/loop#\x00', 0x17, 2) => ok
		ioctl(r0, 0x4c05, &AUTO=""/256) => ENXIO
		syz_open_dev(&AUTO='/dev/loop#\x00', 9, 0x42) => ENOENT
		syz_open_dev(0, 0, 0) => EFAULT
		syz_open_dev$numbers(0xc, 1, 5) => ok
		syz_open_dev$numbers(0xb, 7, 0) => ok
		syz_open_dev$numbers(0xc, 5, 1) => ENOENT`},
	{"open_procfs", `
		r0 = syz_open_procfs(0xffffffffffffffff, &AUTO='oom_score_adj\x00') => ok
		write(r0, &AUTO='0', AUTO) => ok
		r1 = syz_open_procfs(0, &AUTO='net\x00') => ok
		openat(0, &AUTO='/proc/self/net/dev\x00', 0) => ok
		read(r1, &AUTO=""/1, AUTO) => EISDIR
		syz_open_procfs(0x7fff, &AUTO='stat\x00') => ENOENT`},
	{"open_pts", `
		r0 = openat(0, &AUTO='/dev/ptmx\x00', 0x102) => ok
		ioctl(r0, 0x40045431, &AUTO="00000000") => ok
		r1 = syz_open_pts(r0, 0x902) => ok
		read(r1, &AUTO=""/8, AUTO) => EAGAIN
		write(r0, &AUTO="610a", AUTO) => ok
		read(r1, &AUTO=""/8, AUTO) => ok`},
	{"clone and pidfd_open", `
		r0 = syz_clone(0x100, 0, 0, 0, 0, 0) => ok
		r1 = syz_pidfd_open(r0, 0) => ok
		pidfd_send_signal(r1, 9, 0, 0) => ok
		wait4(r0, 0, AUTO, 0) => ok
		pidfd_send_signal(r1, 9, 0, 0) => ESRCH
		r2 = syz_clone3(&AUTO="0001"/64, AUTO) => ok
		r3 = syz_pidfd_open(r2, 0) => ok
		pidfd_send_signal(r3, 9, 0, 0) => ok
		syz_pidfd_open(1, 0) => EINVAL`},
	{"create_resource and memcpy_off", `
		r0 = syz_create_resource(0x63) => ok
		dup3(0, r0, 0) => ok
		fcntl(0x63, 1) => ok
		openat$as_left(0, &(0x7f0000004000)=""/16, 0) => ENOENT
		syz_memcpy_off(&(0x7f0000003ff0)=""/32, 0x10, &AUTO='../dev/null\x00', 2, 10) => ok
		openat$as_left(0, &(0x7f0000004000)=""/16, 0) => ok`},
	{"genetlink_get_family_id", `
		r0 = syz_genetlink_get_family_id(&AUTO='nlctrl\x00', 0xffffffffffffffff) => ok
		dup3(0, r0, 0) => ok
		fcntl(0x10, 1) => ok
		r1 = socket(0x10, 3, 0x10) => ok
		syz_genetlink_get_family_id(&AUTO='nonesuch\x00', r1) => ENOENT
		syz_genetlink_get_family_id(&AUTO='tcp_metrics\x00', r1) => ok`},
	{"init_net_socket and devices", `
		r0 = syz_init_net_socket(0x10, 3, 0x10) => ok
		ioctl(r0, ` + ifreq("lo") + `) => ok
		ioctl(r0, ` + ifreq("veth1") + `) => ENODEV
		r1 = socket(2, 2, 0) => ok
		ioctl(r1, ` + ifreq("veth1") + `) => ok`},
	{"a TCP handshake over the tap", `
		r0 = socket(2, 0x801, 0) => ok
		bind(r0, &AUTO="02004e20"/16, AUTO) => ok
		listen(r0, 1) => ok
		syz_extract_tcp_res(&AUTO, 1, 0) => EAGAIN
		syz_emit_ethernet(AUTO, &AUTO={"aaaaaaaaaaaaaaaaaaaaaabb0800", {{AUTO, AUTO, AUTO, 0, AUTO, AUTO}, {AUTO, 5, 0, AUTO, 2, AUTO, 0, 0}}}, 0) => ok
		syz_extract_tcp_res(&AUTO={<r1=>0, <r2=>0}, 1, 0) => ok
		accept4(r0, 0, 0, 0) => EAGAIN
		syz_emit_ethernet(AUTO, &AUTO={"aaaaaaaaaaaaaaaaaaaaaabb0800", {{AUTO, AUTO, AUTO, 0, AUTO, AUTO}, {AUTO, r2, r1, AUTO, 0x10, AUTO, 0, 0}}}, 0) => ok
		accept4(r0, 0, 0, 0) => ok
		syz_emit_ethernet(AUTO, &AUTO={"aaaaaaaaaaaaaaaaaaaaaabb0800", {{AUTO, AUTO, AUTO, 0, AUTO, AUTO}, {AUTO, r2, r1, AUTO, 4, AUTO, 0, 0}}}, 0) => ok`},
	// The submission closes descriptor 0x63. Offset 80 of the parameters locates the head of the completions.
	{"io_uring", `
		r0 = syz_io_uring_setup(2, &AUTO=""/120, &AUTO=<r1=>0, &AUTO=<r2=>0, &AUTO=<r3=>0) => ok
		dup3(0, 0x63, 0) => ok
		syz_io_uring_submit(r1, r2, r3, &AUTO="1300000063000000"/64) => ok
		io_uring_enter(r0, 1, 1, 1) => ok
		fcntl(0x63, 1) => EBADF
		syz_io_uring_complete(r1, r2) => ok
		syz_io_uring_complete(r1, r2) => EAGAIN
		syz_io_uring_modify_offsets(r1, r2, 80, 0) => ok
		syz_io_uring_complete(r1, r2) => ok`},
	{"mount_image", `
		syz_mount_image(&AUTO='ext4\x00', &AUTO='./d\x00', 0, &AUTO='\x00', 0, AUTO, ` +
		image("syz_mount_image$minix") + `) => EINVAL
		syz_mount_image(&AUTO='ext4\x00', &AUTO='./d\x00', 0, &AUTO='errors=panic\x00', 1, AUTO, ` +
		image("syz_mount_image$ext4") + `) => ok
		openat(` + cwd + `, &AUTO='file1/file0\x00', 2) => ok`},
	{"read_part_table", `
		syz_read_part_table(AUTO, ` + image("syz_read_part_table$table") + `) => ok
		r0 = openat(` + cwd + `, &AUTO='file1\x00', 0) => ok
		read(r0, &AUTO=""/512, AUTO) => ok
		openat(` + cwd + `, &AUTO='file2\x00', 0) => ENOENT`},
}

// A printer: its device, configuration, interface and two bulk endpoints.
const printer = "120100020000004025050000000000000001" + "090220000101008032" + "090400000207010200" +
	"07050102000200" + "07058202000200"

var deviceEffects = []effect{
	// The server answers INIT, and then the lookup with EXDEV.
	{"fuse_handle_req", `
		r0 = openat(0, &AUTO='/dev/fuse\x00', 2) => ok
		mkdirat(` + cwd + `, &AUTO='d\x00', AUTO) => ok
		mount(&AUTO='x\x00', &AUTO='d\x00', &AUTO='fuse\x00', 0, &AUTO={'fd=', r0, ',rootmode=40000,user_id=0,group_id=0\x00'}) => ok
		syz_fuse_handle_req(r0, &AUTO=""/0x2100, AUTO, &AUTO=[&AUTO="500000000000000000000000000000000700000020"/80` +
		strings.Repeat(", 0", 16) + `]) => ok
		openat(` + cwd + `, &AUTO='d/x\x00', 0) (async) => EXDEV
		syz_fuse_handle_req(r0, &AUTO=""/0x2100, AUTO, &AUTO=[` + strings.Repeat("0, ", 11) +
		`&AUTO="10000000eeffffff"/16, 0, 0, 0, 0, 0]) => ok
		ppoll(0, 0, &AUTO=[0, 0x5f5e100], 0, 0) => ok`},
	{"USB", `
		r0 = syz_usb_connect(3, AUTO, &AUTO="` + printer + `", 0) => ok
		syz_usb_control_io(r0, 0, &AUTO={AUTO, &AUTO="00000400000000046162"}) => ok
		r1 = syz_open_dev(&AUTO='/dev/usb/lp#\x00', 0, 0x802) => ok
		read(r1, &AUTO=""/8, AUTO) => EAGAIN
		syz_usb_ep_write(r0, 0x82, AUTO, &AUTO='abc') => ok
		read(r1, &AUTO=""/8, AUTO) => ok
		write(r1, &AUTO='abc', AUTO) => ok
		write(r1, &AUTO='abc', AUTO) => EAGAIN
		syz_usb_ep_read(r0, 1, AUTO, &AUTO=""/8) => ok
		write(r1, &AUTO='abc', AUTO) => ok
		syz_usb_ep_read(r0, 7, AUTO, &AUTO=""/8) => ENOENT
		syz_usb_disconnect(r0) => ok
		write(r1, &AUTO='abc', AUTO) => ENODEV`},
	// The printer's driver asks for its identity before it makes its file.
	{"usb_serve", `
		r0 = syz_usb_connect(3, AUTO, &AUTO="` + printer + `", 0) => ok
		syz_open_dev(&AUTO='/dev/usb/lp#\x00', 0, 0x802) => ENOENT
		syz_usb_serve(r0, AUTO, &AUTO="010400046162") (async) => -
		ppoll(0, 0, &AUTO=[0, 0x1dcd6500], 0, 0) => ok
		syz_open_dev(&AUTO='/dev/usb/lp#\x00', 0, 0x802) => ok`},
	// The host sends its first request, for the device's descriptor.
	{"usbip_server_init", `
		r0 = syz_usbip_server_init(3) => ok
		read$slowly(r0, &AUTO=""/48, AUTO) => ok
		syz_usbip_server_init(0x63) => EINVAL`},
	// The ioctl asks about a classic connection, and the event ends that one.
	{"vhci", `
		r0 = syz_vhci_connect() => ok
		r1 = syz_init_net_socket(0x1f, 3, 1) => ok
		bind$hci(r1, &AUTO={AUTO, r0, AUTO}, AUTO) => ok
		ioctl(r1, 0x800448d5, &AUTO="aaaaaaaaaa1001"/64) => ok
		syz_emit_vhci(&AUTO="04050400c80013", AUTO) => ok
		ppoll(0, 0, &AUTO=[0, 0x5f5e100], 0, 0) => ok
		ioctl(r1, 0x800448d5, &AUTO="aaaaaaaaaa1001"/64) => ENOENT`},
	// The frames hold data from another member of the network, which the first makes known.
	{"Wi-Fi", `
		syz_80211_join_ibss(&AUTO='wlan0\x00', &AUTO='net', AUTO, 0) => ok
		r0 = socket(0x11, 0x803, 0x8888) => ok
		read(r0, &AUTO=""/64, AUTO) => EAGAIN
		syz_80211_inject_frame(&AUTO="080211000000", &AUTO="080000000802110000000802110000095050505050500000aaaa030000008888616263", AUTO) => ok
		ppoll(0, 0, &AUTO=[0, 0x5f5e100], 0, 0) => ok
		syz_80211_inject_frame(&AUTO="080211000000", &AUTO="080000000802110000000802110000095050505050501000aaaa030000008888616263", AUTO) => ok
		ppoll(0, 0, &AUTO=[0, 0x5f5e100], 0, 0) => ok
		read(r0, &AUTO=""/64, AUTO) => ok
		syz_80211_inject_frame(&AUTO="080211000007", &AUTO="08"/24, AUTO) => EINVAL`},
	// The code puts 0x63 in the first register.
	{"kvm_setup_cpu", `
		r0 = openat(0, &AUTO='/dev/kvm\x00', 2) => ok
		r1 = ioctl$plain(r0, 0xae01, 0) => ok
		r2 = ioctl$plain(r1, 0xae41, 0) => ok
		syz_kvm_setup_cpu(r1, r2, &(0x7f0000fe8000/0x18000)=nil, &AUTO={64, &AUTO="48c7c063000000", AUTO}, AUTO, AUTO, AUTO, AUTO) => ok
		ioctl$plain(r2, 0xae80, 0) => ok
		ioctl$registers(r2, 0x8090ae81, &AUTO={<r3=>0}) => ok
		dup3(0, r3, 0) => ok
		fcntl(0x63, 1) => ok`},
	// Device 9 is added, given its queue and its size, and started. The kernel then reads its partition table.
	// The read does not wait, so it needs the request before it to have been served. No request may be left at
	// the end: closing the disk would wait for its server, which is the same thread.
	{"ublk", `
		r0 = openat$descriptor(0, &AUTO='/dev/ublk-control\x00', 2) => ok
		r1 = syz_ublk_setup_io_uring(4, &AUTO=""/120, &AUTO=<r2=>0, &AUTO=<r3=>0, &AUTO=<r4=>0) => ok
		syz_ublk_add_dev(r1, r2, r3, r4, &AUTO={AUTO, r0, 0xc0207504, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0x40ffff00000009, &AUTO="01000100000000000010000009"/64, 0}, &AUTO=<r5=>0) => ok
		r6 = openat$descriptor(0, &AUTO='/dev/ublkc9\x00', 2) => ok
		syz_ublk_setup_queues(r6, r5, &AUTO=""/120, &AUTO, AUTO, &AUTO={AUTO, r6, 0xc0107520, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0, 0, 0}, &AUTO=<r7=>0) => ok
		syz_io_uring_submit$ublk(r2, r3, r4, &AUTO={AUTO, r0, 0xc0207508, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0x28ffff00000009, &AUTO="28000000010000000000000009090909080000000000000008"/40, 0}) => ok
		io_uring_enter(r1, 1, 1, 1) => ok
		syz_io_uring_complete(r2, r3) => ok
		r8 = getpid() => ok
		syz_io_uring_submit$ublk(r2, r3, r4, &AUTO={AUTO, r0, 0xc0207506, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0xffff00000009, 0, r8}) => ok
		io_uring_enter$later(r1, 1, 0, 0) => ok
		syz_ublk_process_io(r7, AUTO, AUTO, &AUTO={AUTO, r6, 0, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0, 0, 0}, AUTO) => ok
		io_uring_enter$slowly(r1, 0, 1, 1) => ok
		r9 = openat(0, &AUTO='/dev/ublkb9\x00', 0) => ok
		readahead(r9, 0, 0x200) => ok
		syz_ublk_process_io(r7, AUTO, AUTO, &AUTO={AUTO, r6, 0, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0, 0, 0}, AUTO) => ok
		preadv2(r9, &AUTO={&AUTO=""/8, AUTO}, AUTO, AUTO, AUTO, 8) => ok
		syz_ublk_process_io$now(r7, AUTO, AUTO, &AUTO={AUTO, r6, 0, [0, 0, 0, 0, 0, 0, 0, 0, 0], 0, 0, 0}, AUTO) => ETIME`},
	{"binderfs and control groups", `
		openat(` + cwd + `, &AUTO='./binderfs/binder-control\x00', 2) => ok
		openat(` + cwd + `, &AUTO='./cgroup/cgroup.freeze\x00', 2) => ok
		openat(` + cwd + `, &AUTO='./cgroup/pids.max\x00', 2) => ok
		openat(` + cwd + `, &AUTO='./cgroup.cpu/cpuacct.usage\x00', 2) => ok
		openat(` + cwd + `, &AUTO='./cgroup.net/devices.deny\x00', 1) => ok`},
	{"devices", "r0 = socket(2, 2, 0) => ok\n" + strings.Join(func() (lines []string) {
		for _, name := range strings.Fields(
			"bridge_slave_0 veth0_to_bridge bond_slave_1 vlan0 macvlan0 ipvlan0 vxlan0 gre0 gretap0 tunl0") {
			lines = append(lines, "ioctl(r0, "+ifreq(name)+") => ok")
		}
		return lines
	}(), "\n")},
}

func looseTarget(t *testing.T, arch string) *prog.Target {
	sources, err := syzlang.ReadPath("testdata/pseudo.txt")
	if err != nil {
		t.Fatal(err)
	}
	builtin, _ := syzlang.ReadFS(descriptions.FS(), "linux")
	sources = append(sources, builtin[slices.IndexFunc(builtin, func(s syzlang.Source) bool {
		return strings.HasSuffix(s.Name, "numbers.txt.const")
	})])
	compiled, err := syzlang.Compile(sources, arch)
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Target
}

var expectation = regexp.MustCompile(`(?m) => ([\w-]+)$`)

func (e effect) parse(t *testing.T, target *prog.Target) (p *prog.Prog, want string) {
	for _, match := range expectation.FindAllStringSubmatch(e.text, -1) {
		want += " " + match[1]
	}
	p, err := target.Parse(expectation.ReplaceAllString(e.text, ""), prog.Trusted)
	if err != nil {
		t.Fatal(err)
	}
	return p, want[1:]
}

// A pseudo-syscall's effect is tested if, without the call, a later one gives another answer.
func TestEveryPseudoCallHasAnEffectTested(t *testing.T) {
	target, inDefault := looseTarget(t, "amd64"), map[string]bool{}
	for _, e := range effects {
		p, _ := e.parse(t, target)
		for _, call := range p.Syscalls() {
			inDefault[call.CallName] = true
		}
	}
	check := func(t *testing.T, cfg qemu.Config, effects []effect, isDefault bool) {
		g := startGuest(t, cfg, 1)
		for _, call := range executor.PseudoCalls {
			if inDefault[call.Name] == isDefault && !g.missesCall(t, target, effects, call.Name) {
				t.Errorf("no test would notice if %s did nothing", call.Name)
			}
		}
	}
	t.Run("default", func(t *testing.T) { check(t, guestConfig(t), effects, true) })
	t.Run("virtual devices", func(t *testing.T) {
		check(t, debugGuestConfig(t), deviceEffects, false)
	})
}

func (g *testGuest) missesCall(t *testing.T, target *prog.Target, effects []effect, name string) bool {
	for _, e := range effects {
		p, want := e.parse(t, target)
		// Earlier uses of a call may only set things up.
		for i, call := range slices.Backward(p.Syscalls()) {
			if call.CallName != name {
				continue
			}
			without := p.Filter(func(other int) bool { return other != i })
			result := g.do(t, exec.Request{Prog: without})
			if len(result.Calls) == 0 {
				t.Fatalf("without %s, the guest went down: %+v", name, result)
			}
			got := strings.ReplaceAll(outcomes(result), "~", "")
			if !slices.Equal(strings.Fields(got)[i:], strings.Fields(want)[i+1:]) {
				return true
			}
		}
	}
	return false
}

func TestPseudoCalls(t *testing.T) { checkEffects(t, guestConfig(t), effects) }

func TestPseudoCallsOfVirtualDevices(t *testing.T) {
	checkEffects(t, debugGuestConfig(t), deviceEffects)
}

// The kernel joins in a worker of its own, which a single run seldom overtakes. An idle radio refuses frames.
func TestARadioHearsFramesAsSoonAsItHasJoined(t *testing.T) {
	cfg := debugGuestConfig(t)
	g := startGuest(t, cfg, 1)
	p, want := effect{text: `
		syz_80211_join_ibss(&AUTO='wlan0\x00', &AUTO='net', AUTO, 0) => ok
		syz_80211_inject_frame(&AUTO="080211000000", &AUTO="08"/24, AUTO) => ok`}.parse(t, looseTarget(t, cfg.Arch))
	for run := range 100 {
		if got := strings.ReplaceAll(outcomes(g.do(t, exec.Request{Prog: p})), "~", ""); got != want {
			t.Fatalf("run %d: got %s, want %s", run+1, got, want)
		}
	}
}

func TestPseudoCallsOnARM64(t *testing.T) {
	checkEffects(t, otherGuestConfig(t, kernel.Options{Arch: "arm64", PlantedBugs: true}), effects)
}

func checkEffects(t *testing.T, cfg qemu.Config, effects []effect) {
	target := looseTarget(t, cfg.Arch)
	t.Run("executor", func(t *testing.T) {
		g := startGuest(t, cfg, 1)
		for _, e := range effects {
			p, want := e.parse(t, target)
			// The second run fails if the first has left anything behind.
			for run := range 2 {
				if got := strings.ReplaceAll(outcomes(g.do(t, exec.Request{Prog: p})), "~", ""); got != want {
					t.Errorf("%s, run %d:\n got %s\nwant %s", e.name, run+1, got, want)
				}
			}
		}
	})
	t.Run("C", func(t *testing.T) { checkEffectsInC(t, cfg, target, effects, "") })
}

// A reproducer has no console, unless it makes a device for one.
const toConsole = `#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>
__attribute__((constructor)) static void open_console(void)
{
	mknod("console", S_IFCHR | 0600, 0x501);
	int fd = open("console", O_WRONLY | O_NOCTTY);
	dup2(fd, 1);
	close(fd);
}
`

// The program is made to print each result. It ends with the first line of a report, which is how its console is
// returned.
func checkEffectsInC(t *testing.T, cfg qemu.Config, target *prog.Target, effects []effect, user string) {
	var recipe repro.Recipe
	var want []string
	for _, e := range append(slices.Clone(effects), effect{text: `write(1, &AUTO='BUG: the end\x0a', AUTO) => ok`}) {
		p, words := e.parse(t, target)
		recipe.Programs = append(recipe.Programs, p)
		want = append(want, strings.Fields(strings.ReplaceAll(words, "-", ""))...)
	}
	source, err := repro.C("", recipe, repro.COptions{Sandbox: true, User: user})
	if err != nil {
		t.Fatal(err)
	}
	const hook = "or_minus_one(long result)\n{\n"
	source = strings.Replace(source, hook,
		hook+`dprintf(1, "gave %s\n", result < 0 ? strerrorname_np(-result) : "ok"); tcdrain(1);`, 1)
	binary, err := CompileC(t.Context(), cfg.Arch, toConsole+source)
	if err != nil {
		t.Fatal(err)
	}
	guests := &BareGuests{Config: cfg}
	defer guests.Close()
	loss, _, err := guests.Run(t.Context(), binary, time.Minute, nil)
	if err != nil || loss == nil {
		t.Fatal("the program did not reach its end:", err)
	}
	var got []string
	for _, match := range regexp.MustCompile(`gave (\w+)`).FindAllStringSubmatch(loss.Console, -1) {
		got = append(got, match[1])
	}
	// FUSE's client and server end in either order.
	if i := slices.Index(got, "EXDEV"); i > 0 && i != slices.Index(want, "EXDEV") {
		slices.Sort(got[i-1 : i+1])
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestRemoteCoverage(t *testing.T) {
	built := testenv.DebugKernel(t)
	symbols, err := kernel.ReadSymbols(built.Image, "")
	if err != nil {
		t.Fatal(err)
	}
	g := startGuest(t, debugGuestConfig(t), 2)
	p, _ := deviceEffects[1].parse(t, looseTarget(t, "amd64"))
	result := g.do(t, exec.Request{Prog: p, Collect: exec.CollectCoverage, Tolerant: true})
	probed := func(call exec.CallResult) bool {
		return slices.ContainsFunc(call.Trace, func(pc uint64) bool {
			return strings.HasPrefix(symbols.Describe(pc), "usblp_probe+")
		})
	}
	if at := slices.IndexFunc(result.Calls, probed); at < 0 || p.Calls[at].Meta.Name != "syz_usb_disconnect" {
		t.Errorf("the hub's thread is credited to call %d", at)
	}
}

func TestAUSBDevicesRepliesFollowHints(t *testing.T) {
	g := startGuest(t, debugGuestConfig(t), 1)
	// No driver takes an interface of class 0x77. The printer's compares that with its own, 7.
	unknown := strings.Replace(printer, "0904000002070102", "0904000002770102", 1)
	p, _ := effect{text: `r0 = syz_usb_connect(3, AUTO, &AUTO="` + unknown + `", 0) => ok
		ppoll(0, 0, &AUTO=[0, 0x1dcd6500], 0, 0) => ok
		syz_usb_disconnect(r0) => ok`}.parse(t, looseTarget(t, "amd64"))
	for _, collect := range []exec.Collect{exec.CollectComparisons, exec.CollectCoverage, exec.CollectComparisons} {
		last := g.do(t, exec.Request{Prog: p, Collect: collect}).Calls[2]
		leadsToPrinter := func(hint prog.Hint) bool { return strings.Contains(p.WithHint(hint).Text(), printer) }
		if collect == exec.CollectComparisons && !slices.ContainsFunc(p.Hints(2, last.Comparisons), leadsToPrinter) {
			t.Errorf("none of %d comparisons leads to the printer", len(last.Comparisons))
		}
	}
}

func TestAWorkerThatWaitsForItsOwnFUSEServerIsFreed(t *testing.T) {
	g := startGuest(t, debugGuestConfig(t), 1)
	// The lookup is read and never answered.
	stuck := effect{text: strings.Replace(deviceEffects[0].text, `&AUTO="10000000eeffffff"/16`, "0", 1)}
	p, _ := stuck.parse(t, looseTarget(t, "amd64"))
	for range 2 {
		if result := g.do(t, exec.Request{Prog: p}); result.Status != exec.Completed ||
			!strings.HasSuffix(outcomes(result), "ENOMSG ok") {
			t.Fatal(result.Status, outcomes(result))
		}
	}
}
