// Keeps procs apart from each other, and programs from what the guest needs to go on.
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "executor.h"

static void renew_mounts(void)
{
	if (setns(CLEAN_MOUNTS_FD, CLONE_NEWNS) || !enter_new(CLONE_NEWNS, "mnt"))
		fail("making a mount namespace");
	mount("queues", "/queues", "mqueue", 0, NULL);
	// nodev: a device node made by a program must not lead to raw memory or the console.
	if (mount("work", "/work", "tmpfs", MS_NODEV, "size=32m,nr_inodes=4096"))
		fail("mounting the working directory, which needs CONFIG_TMPFS");
}

static void set_limit(int resource, rlim_t value)
{
	setrlimit(resource, &(struct rlimit){value, value});
}

static struct rlimit limits[RLIM_NLIMITS];

// Without these the procs share more, but still work.
static void renew_names(void)
{
	enter_new(CLONE_NEWIPC, "ipc");
	enter_new(CLONE_NEWUTS, "uts");
}

static struct utsname first_names;

void restore_names(void)
{
	RAW(SYS_sethostname, (uintptr_t)first_names.nodename, strlen(first_names.nodename));
	RAW(SYS_setdomainname, (uintptr_t)first_names.domainname, strlen(first_names.domainname));
}

void remember_first_network(void)
{
	int fd = open("/proc/self/ns/net", O_RDONLY);
	dup2(fd, FIRST_NETWORK_FD);
	close(fd);
}

void sandbox_enter(void)
{
	close_pins();
	bound_capabilities();
	uname(&first_names);
	renew_names();
	if (unshare(CLONE_NEWNS) || mount("proc", "/proc", "proc", 0, NULL))
		fail("making a mount namespace");
	lock_procfs();
	settings_watch();
	keep_as(CLEAN_MOUNTS_FD, open("/proc/self/ns/mnt", O_RDONLY), "opening the mount namespace");
	remember_first_network();
	keep_as(NULL_FD, open("/dev/null", O_RDWR), "opening /dev/null");
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(NULL_FD, fd);
	setsid();
	set_limit(RLIMIT_AS, 256 << 20);
	set_limit(RLIMIT_FSIZE, 16 << 20);
	set_limit(RLIMIT_CORE, 0);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &limits[resource]);
}

// sandbox_renew undoes what the last worker left, and gives the next an empty directory.
void sandbox_renew(uint32_t dirty)
{
	// A program can lower the supervisor's limits, which every later worker would inherit.
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		setrlimit(resource, &limits[resource]);
	if (dirty & DIRTY_NETWORK)
		network_renew();
	reset_cgroups();
	// Mounts go first, or emptying the directory would reach into whatever is mounted there.
	if (dirty & (DIRTY_MOUNTS | DIRTY_IMAGES)) {
		renew_mounts();
		reset_shared_state();
	} else if (!reset_shared_state() || rmdir("/work/dir")) {
		renew_mounts();
	}
	if (mkdir("/work/dir", 0777) || chdir("/work/dir"))
		fail("making the working directory");
	if (proc->sandbox != SANDBOX_NONE && chown(".", NOBODY, NOBODY))
		fail("handing over the working directory");
}

// sandbox_suit gives a request the sandbox, the devices and the remote trace that it asks for.
void sandbox_suit(const struct slot *slot)
{
	if (slot->sandbox != proc->sandbox) {
		proc->sandbox = slot->sandbox;
		renew_names();
		sandbox_renew(DIRTY_MOUNTS | DIRTY_NETWORK);
	}
	add_devices(slot->devices);
	if (!trace_suits(slot))
		trace_enable_remote(!proc->remote_compares);
}

void sandbox_confine_worker(void)
{
	set_limit(RLIMIT_NOFILE, PROGRAM_FDS);
	drop_privileges();
}

// A task that waits for a FUSE server which is itself cannot even be killed.
void abort_fuse_connections(void)
{
	glob_t files;
	if (glob("/sys/fs/fuse/connections/*/abort", 0, NULL, &files))
		return;
	for (char **file = files.gl_pathv; *file; file++)
		write_file(*file, "1");
	globfree(&files);
}
