// Keeps programs from what would blind the host or deceive it: the console, the kernel's log, the
// switches of the kernel's detectors, and the keys that reboot.
#include <glob.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "executor.h"

static void make_read_only(const char *pattern)
{
	glob_t found;
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++)
		if (!mount(*path, *path, NULL, MS_BIND, NULL))
			mount(NULL, *path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL);
	globfree(&found);
}

// Every mount of devtmpfs shows the same files, and the host lets no program make these anew.
void remove_console_devices(void)
{
	static const char *const devices[] = {"/dev/console", "/dev/kmsg", "/dev/ttyprintk", "/dev/ttyS0", "/dev/ttyAMA0"};
	for (size_t i = 0; i < sizeof(devices) / sizeof(*devices); i++)
		unlink(devices[i]);
}

// lock_procfs is for each new mount of /proc.
void lock_procfs(void)
{
	make_read_only("/proc/{sys/kernel,sys/vm/panic_on_oom,sysrq-trigger}");
}

// syzkaller's executor sets the limits of IPC in /proc/sys/kernel. And its sandbox may mount /proc only
// if some mount of it has nothing covered.
static void lock_procfs_for_stock(void)
{
	mkdir("/uncovered-proc", 0700);
	mount("proc", "/uncovered-proc", "proc", 0, NULL);
	make_read_only("/proc/sys/kernel/{printk*,*panic*,hung_task*,*watchdog*,sysrq,ctrl-alt-del}");
	make_read_only("/proc/{sys/vm/panic_on_oom,sysrq-trigger}");
}

void lock_machine(bool for_stock)
{
	// Stalls are shown at the level of information, and a level of 0 would hide even a panic.
	write_file("/sys/module/printk/parameters/ignore_loglevel", "Y");
	write_file("/proc/sys/kernel/printk", "8");
	// A program can play a keyboard. Ctrl-Alt-Del then sends a signal, which init ignores.
	write_file("/proc/sys/kernel/sysrq", "0");
	write_file("/proc/sys/kernel/ctrl-alt-del", "0");
	remove_console_devices();
	if (for_stock)
		lock_procfs_for_stock();
	else
		lock_procfs();
	make_read_only("/sys/module/{printk,kernel,rcupdate,workqueue,lockdep,kfence,kcsan,kmsan,kmemleak}");
	make_read_only("/sys/{power,class/tty/ttyS0,class/tty/ttyAMA0}");
	make_read_only("/sys/bus/{pnp/drivers/serial,amba/drivers/uart-pl011,serial-base/drivers}");
}

// syzkaller's executor and C reproducers set these themselves. A program that changed those of
// fault injection would have allocations fail at random all over the guest.
void lock_debugfs(void)
{
	make_read_only("/sys/kernel/debug/{fail*,kcsan,kmemleak}");
}
