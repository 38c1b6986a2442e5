// Keeps procs apart from each other, and programs from what the guest needs to go on.
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

static void renew_mounts(void)
{
	if (setns(CLEAN_MOUNTS_FD, CLONE_NEWNS) || unshare(CLONE_NEWNS))
		fail("making a mount namespace");
	// nodev: a device node made by a program must not lead to raw memory or the console.
	if (mount("work", "/work", "tmpfs", MS_NODEV, "size=32m,nr_inodes=4096"))
		fail("mounting the working directory, which needs CONFIG_TMPFS");
}

static void limit(int resource, rlim_t value)
{
	setrlimit(resource, &(struct rlimit){value, value});
}

static struct rlimit limits[RLIM_NLIMITS];

void sandbox_enter(void)
{
	// Without these the procs share more, but still work.
	unshare(CLONE_NEWIPC);
	unshare(CLONE_NEWUTS);
	if (unshare(CLONE_NEWNS) || mount("proc", "/proc", "proc", 0, NULL))
		fail("making a mount namespace");
	mount("queues", "/queues", "mqueue", 0, NULL);
	keep_as(CLEAN_MOUNTS_FD, open("/proc/self/ns/mnt", O_RDONLY), "opening the mount namespace");
	keep_as(NULL_FD, open("/dev/null", O_RDWR), "opening /dev/null");
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(NULL_FD, fd);
	setsid();
	limit(RLIMIT_AS, 256 << 20);
	limit(RLIMIT_FSIZE, 16 << 20);
	limit(RLIMIT_CORE, 0);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &limits[resource]);
}

// sandbox_renew undoes what the last worker left, and gives the next an empty directory.
void sandbox_renew(uint32_t residue)
{
	// A program can lower the supervisor's limits, which every later worker would inherit.
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		setrlimit(resource, &limits[resource]);
	if (residue & RESIDUE_NETWORK)
		network_renew();
	if (!reset_shared_state() || residue & RESIDUE_MOUNTS || rmdir("/work/dir"))
		renew_mounts();
	if (mkdir("/work/dir", 0777) || chdir("/work/dir"))
		fail("making the working directory");
}

// The worker stays root, without the powers that stop or starve the whole guest.
void sandbox_confine_worker(void)
{
	static const int denied[] = {CAP_SYS_BOOT, CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_SYS_TIME, CAP_SYS_NICE, CAP_SYS_PTRACE, CAP_SYSLOG};
	limit(RLIMIT_NOFILE, PROGRAM_FDS);
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2];
	syscall(SYS_capget, &header, sets);
	for (size_t i = 0; i < sizeof(denied) / sizeof(*denied); i++) {
		sets[CAP_TO_INDEX(denied[i])].effective &= ~CAP_TO_MASK(denied[i]);
		sets[CAP_TO_INDEX(denied[i])].permitted &= ~CAP_TO_MASK(denied[i]);
	}
	syscall(SYS_capset, &header, sets);
}
