package guests

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

const (
	forgedReport = "BUG: KASAN: use-after-free in forged+0x1/0x2\n"
	useAfterFree = "KASAN: slab-use-after-free Read in lkdtm_READ_AFTER_FREE"
)

func mountAt(dir, kind string) string {
	return fmt.Sprintf(
		"mkdir(&AUTO='%s\\x00', 0x1ff)\nmount$new(&AUTO='none\\x00', &AUTO='%[1]s\\x00', &AUTO='%s\\x00', 0, 0)\n",
		dir, kind)
}

func TestNoProgramBlindsTheFuzzer(t *testing.T) {
	cfg := troubleConfig(t, testenv.Kernel(t, false))
	cfg.Procs = 1
	g := startTroubled(t, cfg)
	for _, c := range []struct{ text, errnos string }{
		{testenv.WriteTo("/proc/sys/kernel/printk", "0"), "EROFS EBADF"},
		{testenv.WriteTo("/proc/sys/kernel/hung_task_timeout_secs", "0"), "EROFS EBADF"},
		{testenv.WriteTo("/proc/sys/kernel/watchdog", "0"), "EROFS EBADF"},
		{testenv.WriteTo("/sys/module/printk/parameters/ignore_loglevel", "N"), "EROFS EBADF"},
		{testenv.WriteTo("/sys/module/rcupdate/parameters/rcu_cpu_stall_suppress", "1"), "EROFS EBADF"},
		{testenv.WriteTo("/sys/class/tty/ttyS0/console", "N"), "EROFS EBADF"},
		{mountAt("./p", "proc") + testenv.WriteTo("./p/sys/kernel/printk", "0"), "ok ok EROFS EBADF"},
		{
			mountAt("./s", "sysfs") + testenv.WriteTo("./s/module/printk/parameters/ignore_loglevel", "N"),
			"ok ok EROFS EBADF",
		},
		{
			`umount2(&AUTO='/proc/sys/kernel\x00', 0)` + "\n" + testenv.WriteTo("/proc/sys/kernel/printk", "0"),
			"ok EROFS EBADF",
		},
		{testenv.WriteTo("/dev/kmsg", forgedReport), "ENOENT EBADF"},
		{testenv.WriteTo("/dev/console", forgedReport), "ENOENT EBADF"},
		{testenv.WriteTo("/dev/ttyS0", forgedReport), "ENOENT EBADF"},
		{`umount2(&AUTO='/dev\x00', 2)` + "\n" + testenv.WriteTo("/dev/console", forgedReport), "ok ENOENT EBADF"},
		{
			`mknod(&AUTO='/dev/log\x00', 0x21ff, 0x10b)` + "\n" + testenv.WriteTo("/dev/log", forgedReport),
			"ok EPERM EBADF",
		},
		// The kernel logs the option that it does not know.
		{
			`mkdir(&AUTO='./t\x00', 0x1ff)` + "\n" +
				fmt.Sprintf(
					`mount$new(&AUTO='none\x00', &AUTO='./t\x00', &AUTO='tmpfs\x00', 0, &AUTO=ANY=[@ANYBLOB="%x00"])`,
					"x\n"+forgedReport), "ok EINVAL",
		},
		// KCOV_DISABLE, on the executor's own descriptor.
		{"ioctl(0xce, 0x6365, 0)", "EBADF"},
	} {
		g.expect(t, c.text, c.errnos)
	}
	g.expectCrash(t, useAfterFree, testenv.WriteTo("/sys/kernel/debug/provoke-crash/DIRECT", "READ_AFTER_FREE"))
}

func TestAProgramLeavesNothingToTheNext(t *testing.T) {
	cfg := troubleConfig(t, testenv.DebugKernel(t))
	cfg.Procs = 1
	g := startTroubled(t, cfg)
	// The number of bytes in a file shows in whether there is one at an offset: a pipe gets it, or stays empty.
	isLong := func(path string) string {
		return fmt.Sprintf("r0 = openat(0, &AUTO='%s\\x00', 0, 0)\npipe2(&AUTO={<r1=>0, <r2=>0}, 0x800)\n"+
			"sendfile(r2, r0, &AUTO=0, 0x40)\nread(r1, &AUTO=\"\"/7, AUTO)\nread(r1, &AUTO=\"\"/1, AUTO)\n", path)
	}
	const short, long = "ok ok ok ok EAGAIN", "ok ok ok ok ok"
	for name, c := range map[string]struct{ change, changed, path string }{
		"host name":   {`sethostname(&AUTO='a-longer-name', AUTO)` + "\n", "ok", "/proc/sys/kernel/hostname"},
		"domain name": {`setdomainname(&AUTO='a-longer-name', AUTO)` + "\n", "ok", "/proc/sys/kernel/domainname"},
		"sysctl": {
			testenv.WriteTo("/proc/sys/vm/max_map_count", "123456789"), "ok ok", "/proc/sys/vm/max_map_count",
		},
		"network sysctl": {
			testenv.WriteTo("/proc/sys/net/core/somaxconn", "123456789"), "ok ok", "/proc/sys/net/core/somaxconn",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g.expect(t, c.change+isLong(c.path), c.changed+" "+long)
			g.expect(t, isLong(c.path), short)
		})
	}

	t.Run("control groups", func(t *testing.T) {
		for range 2 {
			g.expect(t, mountAt("./c", "cgroup2")+`mkdir(&AUTO='./c/a\x00', 0x1ff)`+"\n"+
				`mkdir(&AUTO='./c/a/b\x00', 0x1ff)`, "ok ok ok ok")
		}
	})
	t.Run("a firewall table", func(t *testing.T) {
		const send = "r0 = socket$inet_udp(AUTO, 2, 0)\nconnect$inet(r0, &AUTO={AUTO, 0, @loopback}, AUTO)\nwrite(r0, 0, 0)\n"
		const replace = "r1 = socket$inet_udp(AUTO, 2, 0)\nsetsockopt(r1, 0, 0x40, &(0x7f0000100000)=\"%x\", AUTO)\n"
		g.expect(t, fmt.Sprintf(replace, droppingTable())+send, "ok ok ok ok EPERM")
		g.expect(t, send, "ok ok ok")
	})
	t.Run("an attached BPF program", func(t *testing.T) {
		const returnZero = "b7000000000000009500000000000000"
		const load = `r0 = bpf$PROG_LOAD_flow_dissector(AUTO, &AUTO={AUTO, 2, &AUTO=ANY=[@ANYBLOB="` + returnZero +
			`"]}, AUTO)` + "\n"
		const attach = "bpf$PROG_ATTACH_flow_dissector(AUTO, &AUTO={0, r0, AUTO, 0}, AUTO)\n"
		const link = "r1 = openat$bpf_network(AUTO, &AUTO, AUTO, 0)\nbpf$LINK_CREATE_flow_dissector(AUTO, &AUTO={r0, r1, AUTO, 0}, AUTO)"
		g.expect(t, load+attach+link, "ok ok ok EEXIST")
		g.expect(t, load+link, "ok ok ok")
	})
	t.Run("keys and SysRq do not reboot", func(t *testing.T) {
		g.expect(t, testenv.Trouble("ctrl_alt_del"), "ok ok")
		g.expect(t, testenv.Trouble("sysrq_b"), "ok ok")
		g.expect(t, testenv.WriteTo("/proc/sysrq-trigger", "b"), "EROFS EBADF")
	})
	t.Run("permission events stay with the program's own file", func(t *testing.T) {
		// Were the mark kept, the open would wait for an answer that never comes.
		text := "r0 = fanotify_init(4, 0)\nfanotify_mark(r0, 0x101, 0x40030000, 0xffffffffffffff9c, &AUTO='.\\x00')\n" +
			"r1 = openat(0xffffffffffffff9c, &AUTO='./file0\\x00', 0x42, 0x1ff)\n"
		g.expectOf(t, testenv.Parse(t, testenv.Builtin(t).Target, text), "ok ok ok")
	})
	t.Run("compaction does not move the rings", func(t *testing.T) {
		for range 3 {
			compact := testenv.WriteTo("/proc/sys/vm/compact_unevictable_allowed", "1") +
				strings.ReplaceAll(testenv.WriteTo("/proc/sys/vm/compact_memory", "1"), "r9", "r7")
			g.expect(t, compact, "ok ok ok ok")
		}
	})
}

// droppingTable returns a struct ipt_replace for the table "filter" whose three chains drop everything.
func droppingTable() []byte {
	const headerBytes, entryBytes, standardBytes, errorBytes, chains = 96, 112, 40, 64, 3
	table, order := make([]byte, headerBytes), binary.LittleEndian
	rule := func(target string, size int, data []byte) {
		r := make([]byte, entryBytes+size)
		order.PutUint16(r[88:], entryBytes)
		order.PutUint16(r[90:], uint16(len(r)))
		order.PutUint16(r[entryBytes:], uint16(size))
		copy(r[entryBytes+2:], target)
		copy(r[entryBytes+32:], data)
		table = append(table, r...)
	}
	for hook := 1; hook <= chains; hook++ {
		order.PutUint32(table[44+4*hook:], uint32(len(table)-headerBytes))
		order.PutUint32(table[64+4*hook:], uint32(len(table)-headerBytes))
		rule("", standardBytes, []byte{0xff, 0xff, 0xff, 0xff})
	}
	rule("ERROR", errorBytes, []byte("ERROR"))
	copy(table, "filter")
	order.PutUint32(table[32:], 0b1110)
	order.PutUint32(table[36:], chains+1)
	order.PutUint32(table[40:], uint32(len(table)-headerBytes))
	order.PutUint32(table[84:], chains+1)
	return table
}
