// Who programs run as. The supervisor itself is always root, and out of their reach.
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

static bool has_user_namespace;

// start_holder returns a stopped child with new namespaces, which belong to the user namespace if there is one.
static pid_t start_holder(int kinds)
{
	long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid == 0) {
		if ((!has_user_namespace || !setns(USER_NAMESPACE_FD, CLONE_NEWUSER)) && !unshare(kinds))
			kill(getpid(), SIGSTOP);
		_exit(0);
	}
	waitpid(pid, NULL, WUNTRACED);
	return pid;
}

// end_holder returns the child's namespace of that name.
static int end_holder(pid_t holder, const char *name)
{
	char path[64];
	sprintf(path, "/proc/%d/ns/%s", holder, name);
	int fd = open(path, O_RDONLY);
	if (holder > 0 && !kill(holder, SIGKILL))
		waitpid(holder, NULL, 0);
	return fd;
}

// Its root is nobody outside, and the only user: no more than anyone can set up alone.
static void create_user_namespace(void)
{
	static const char *const settings[][2] = {{"setgroups", "deny"}, {"uid_map", "0 65534 1"}, {"gid_map", "0 65534 1"}};
	pid_t holder = start_holder(CLONE_NEWUSER);
	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++) {
		char path[64];
		sprintf(path, "/proc/%d/%s", holder, settings[i][0]);
		write_file(path, settings[i][1]);
	}
	keep_as(USER_NAMESPACE_FD, end_holder(holder, "user"), "making the sandbox, which needs CONFIG_USER_NS");
	has_user_namespace = true;
}

// enter_new moves to a new namespace, over which the sandbox's root has power.
bool enter_new(int kind, const char *name)
{
	if (proc->sandbox != SANDBOX_NAMESPACE)
		return !unshare(kind);
	if (!has_user_namespace)
		create_user_namespace();
	int fd = end_holder(start_holder(kind), name);
	bool entered = !setns(fd, kind);
	close(fd);
	return entered;
}

// The powers that stop or starve the whole guest.
static const int denied[] = {
    CAP_SYS_BOOT, CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_SYS_TIME, CAP_SYS_NICE, CAP_SYS_PTRACE, CAP_SYSLOG,
};

// bound_capabilities keeps a program from winning them back by execve.
void bound_capabilities(void)
{
	for (size_t i = 0; i < sizeof(denied) / sizeof(*denied); i++)
		prctl(PR_CAPBSET_DROP, denied[i]);
}

void deny_capabilities(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2];
	syscall(SYS_capget, &header, sets);
	for (size_t i = 0; i < sizeof(denied) / sizeof(*denied); i++) {
		sets[CAP_TO_INDEX(denied[i])].effective &= ~CAP_TO_MASK(denied[i]);
		sets[CAP_TO_INDEX(denied[i])].permitted &= ~CAP_TO_MASK(denied[i]);
	}
	syscall(SYS_capset, &header, sets);
}

void become(uid_t user)
{
	if (RAW(SYS_setresgid, user, user, user) || RAW(SYS_setresuid, user, user, user))
		fail("changing user");
	// Otherwise its own files in /proc would be root's.
	prctl(PR_SET_DUMPABLE, 1);
}

void drop_privileges(void)
{
	if (proc->sandbox == SANDBOX_NAMESPACE && setns(USER_NAMESPACE_FD, CLONE_NEWUSER))
		fail("entering the user namespace");
	if (proc->sandbox != SANDBOX_NONE)
		become(proc->sandbox == SANDBOX_SETUID ? NOBODY : 0);
	deny_capabilities();
}
