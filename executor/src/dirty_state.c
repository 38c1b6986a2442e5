// What each successful call leaves behind. A call that is not listed costs a new address space.
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/close_range.h>
#include <linux/if_tun.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

// Numbers that are newer than the headers of some distributions.
enum {
	NR_CACHESTAT = 451,
	NR_FCHMODAT2 = 452,
	NR_FUTEX_WAKE = 454,
	NR_FUTEX_WAIT = 455,
	NR_FUTEX_REQUEUE = 456,
	NR_STATMOUNT = 457,
	NR_LISTMOUNT = 458,
	NR_OPEN_TREE_ATTR = 467,
	PRCTL_SET_MDWE = 65,
	PRCTL_SET_MEMORY_MERGE = 67,
};

// Of arch_prctl, which only x86-64 has.
enum { ARCH_GET_FS = 0x1003, ARCH_GET_GS = 0x1004 };

static uint32_t ioctl_dirty_state(uint32_t command)
{
	if (_IOC_TYPE(command) == _IOC_TYPE(SIOCADDRT) || command == TUNSETPERSIST)
		proc->network_calls++;
	// The ioctls of files; those of devices mostly end with the descriptor.
	return _IOC_TYPE(command) == 'f' || _IOC_TYPE(command) == 'X' ? DIRTY_FILES : 0;
}

static uint32_t netlink_dirty_state(uint32_t protocol)
{
	if (protocol == NETLINK_ROUTE || protocol == NETLINK_GENERIC)
		proc->network_calls++;
	// These are the other families that hold settings, and their changes are not watched.
	else if (protocol == NETLINK_XFRM || protocol == NETLINK_NETFILTER)
		network_changed();
	return 0;
}

static uint32_t socket_dirty_state(uint32_t family, uint32_t protocol)
{
	if (family == AF_KEY)
		network_changed();
	return family == AF_NETLINK ? netlink_dirty_state(protocol) : 0;
}

// The socket options that set something of the network's, and not of the socket's.
static uint32_t option_dirty_state(uint32_t level, uint32_t option)
{
	static const struct {
		uint32_t level, first, last;
	} lasting[] = {
	    {IPPROTO_IP, 64, 65}, // iptables: replace a table, add counters
	    {IPPROTO_IP, 96, 97}, // arptables
	    {IPPROTO_IP, 128, 129}, // ebtables
	    {IPPROTO_IP, 200, 212}, // multicast routing
	    {IPPROTO_IP, 1152, 1167}, // IPVS
	    {IPPROTO_IPV6, 32, 32}, // flow labels, which linger
	    {IPPROTO_IPV6, 64, 65}, // ip6tables
	    {IPPROTO_IPV6, 200, 212}, // multicast routing
	};
	for (size_t i = 0; i < sizeof(lasting) / sizeof(*lasting); i++)
		if (level == lasting[i].level && option >= lasting[i].first && option <= lasting[i].last)
			network_changed();
	return 0;
}

// Unlike a link, an attached program stays when its descriptors are closed.
static uint32_t bpf_dirty_state(uint32_t command, const void *attributes)
{
	if (command != BPF_PROG_ATTACH)
		return 0;
	uint32_t index = proc->attached_count++;
	if (index < MAX_ATTACHMENTS)
		memcpy(&proc->attached[index], attributes, sizeof(*proc->attached));
	return 0;
}

static uint32_t mount_dirty_state(const char *target, const char *type, uint64_t flags)
{
	// With any of these flags, the kernel has not read the type.
	if (flags & (MS_BIND | MS_REMOUNT | MS_MOVE | MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE) ||
	    !strcmp(type, "proc") || !strcmp(type, "sysfs") || !strcmp(type, "debugfs"))
		proc->remounted = true;
	else if (!strncmp(type, "cgroup", strlen("cgroup")))
		note_cgroup_mount(target);
	return DIRTY_MOUNTS;
}

static uint32_t prctl_dirty_state(int option)
{
	switch (option) {
	case PR_SET_MM: case PR_SET_THP_DISABLE: case PRCTL_SET_MDWE: case PRCTL_SET_MEMORY_MERGE:
		return DIRTY_PROCESS;
	}
	return DIRTY_TASK;
}

static uint32_t dirty_state_of(long number, const uint64_t args[6])
{
	switch (number) {
	// Only descriptors, which are always closed, or nothing at all.
	case SYS_read: case SYS_write: case SYS_readv: case SYS_writev: case SYS_pread64: case SYS_pwrite64:
	case SYS_preadv: case SYS_pwritev: case SYS_preadv2: case SYS_pwritev2: case SYS_lseek: case SYS_dup:
	case SYS_fcntl: case SYS_flock: case SYS_fsync: case SYS_fdatasync: case SYS_syncfs: case SYS_sync_file_range:
	case SYS_ftruncate: case SYS_fallocate: case SYS_fadvise64: case SYS_readahead: case SYS_sendfile:
	case SYS_copy_file_range: case NR_CACHESTAT: case SYS_memfd_create: case SYS_memfd_secret:
	case SYS_stat: case SYS_lstat: case SYS_fstat: case SYS_newfstatat: case SYS_statx: case SYS_statfs:
	case SYS_fstatfs: case SYS_access: case SYS_faccessat: case SYS_faccessat2: case SYS_readlink:
	case SYS_readlinkat: case SYS_getdents: case SYS_getdents64: case SYS_getcwd: case SYS_truncate:
	case SYS_getxattr: case SYS_lgetxattr: case SYS_fgetxattr: case SYS_listxattr: case SYS_llistxattr:
	case SYS_flistxattr: case SYS_removexattr: case SYS_lremovexattr: case SYS_fremovexattr:
	case SYS_unlink: case SYS_unlinkat: case SYS_rmdir: case SYS_utime: case SYS_utimes: case SYS_futimesat:
	case SYS_utimensat: case SYS_name_to_handle_at: case SYS_open_by_handle_at:
	case SYS_inotify_init: case SYS_inotify_init1: case SYS_inotify_add_watch: case SYS_inotify_rm_watch:
	case SYS_fanotify_init: case SYS_fanotify_mark:
	case SYS_fsopen: case SYS_fsconfig: case NR_STATMOUNT: case NR_LISTMOUNT:
	case SYS_pipe: case SYS_pipe2: case SYS_splice: case SYS_tee: case SYS_vmsplice:
	case SYS_poll: case SYS_ppoll: case SYS_select: case SYS_pselect6: case SYS_epoll_create: case SYS_epoll_create1:
	case SYS_epoll_ctl: case SYS_epoll_wait: case SYS_epoll_pwait: case SYS_epoll_pwait2:
	case SYS_eventfd: case SYS_eventfd2: case SYS_signalfd: case SYS_signalfd4: case SYS_userfaultfd:
	case SYS_timerfd_create: case SYS_timerfd_settime: case SYS_timerfd_gettime:
	case SYS_time: case SYS_gettimeofday: case SYS_clock_gettime: case SYS_clock_getres: case SYS_adjtimex:
	case SYS_clock_adjtime: case SYS_times: case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_getitimer:
	case SYS_timer_settime: case SYS_timer_gettime: case SYS_timer_getoverrun: case SYS_timer_delete:
	case SYS_io_submit: case SYS_io_cancel: case SYS_io_getevents: case SYS_io_pgetevents: case SYS_io_destroy:
	case SYS_kill: case SYS_tkill: case SYS_tgkill: case SYS_rt_sigqueueinfo: case SYS_rt_tgsigqueueinfo:
	case SYS_pidfd_send_signal: case SYS_rt_sigpending: case SYS_rt_sigtimedwait:
	case SYS_getpid: case SYS_getppid: case SYS_gettid: case SYS_getpgrp: case SYS_getpgid: case SYS_getsid:
	case SYS_getuid: case SYS_geteuid: case SYS_getgid: case SYS_getegid: case SYS_getresuid: case SYS_getresgid:
	case SYS_getgroups: case SYS_capget: case SYS_getrlimit: case SYS_getrusage: case SYS_getpriority:
	case SYS_ioprio_get: case SYS_sched_yield: case SYS_sched_getscheduler: case SYS_sched_getparam:
	case SYS_sched_getattr: case SYS_sched_getaffinity: case SYS_sched_get_priority_max:
	case SYS_sched_get_priority_min: case SYS_sched_rr_get_interval: case SYS_getcpu: case SYS_uname:
	case SYS_sysinfo: case SYS_getrandom: case SYS_get_robust_list:
	case SYS_wait4: case SYS_waitid: case SYS_pidfd_open: case SYS_pidfd_getfd: case SYS_kcmp:
	case SYS_process_vm_readv: case SYS_process_vm_writev: case SYS_mincore: case SYS_msync:
	case SYS_futex: case SYS_futex_waitv: case NR_FUTEX_WAKE: case NR_FUTEX_WAIT: case NR_FUTEX_REQUEUE:
	case SYS_msgsnd: case SYS_msgrcv: case SYS_msgctl: case SYS_semop: case SYS_semtimedop: case SYS_semctl:
	case SYS_shmctl: case SYS_mq_unlink: case SYS_mq_timedsend: case SYS_mq_timedreceive: case SYS_mq_notify:
	case SYS_mq_getsetattr:
	case SYS_sync: case SYS_syslog: case SYS_get_thread_area: case SYS_landlock_create_ruleset: case SYS_landlock_add_rule:
	case SYS_perf_event_open: case SYS_get_mempolicy: case SYS_quotactl: case SYS_quotactl_fd:
	case SYS_socketpair: case SYS_connect: case SYS_listen: case SYS_accept: case SYS_accept4: case SYS_shutdown:
	case SYS_getsockname: case SYS_getpeername: case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
	case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg: case SYS_getsockopt:
		return 0;
	case SYS_close:
		return (uint32_t)args[0] <= STDERR_FILENO ? DIRTY_STDIO : 0;
	case SYS_dup2: case SYS_dup3:
		return (uint32_t)args[1] <= STDERR_FILENO ? DIRTY_STDIO : 0;
	case SYS_close_range:
		return args[2] & CLOSE_RANGE_UNSHARE ? DIRTY_TASK : DIRTY_STDIO;
	case SYS_open:
		return args[1] & O_CREAT ? DIRTY_FILES : 0;
	case SYS_openat:
		return args[2] & O_CREAT ? DIRTY_FILES : 0;
	case SYS_openat2: case SYS_creat: case SYS_mkdir: case SYS_mkdirat: case SYS_mknod: case SYS_mknodat:
	case SYS_link: case SYS_linkat: case SYS_symlink: case SYS_symlinkat: case SYS_rename: case SYS_renameat:
	case SYS_renameat2: case SYS_chmod: case SYS_fchmod: case SYS_fchmodat: case NR_FCHMODAT2: case SYS_chown:
	case SYS_lchown: case SYS_fchown: case SYS_fchownat: case SYS_setxattr: case SYS_lsetxattr: case SYS_fsetxattr:
	case SYS_bind: case SYS_chdir: case SYS_fchdir: case SYS_umask:
		return DIRTY_FILES;
	case SYS_mmap: case SYS_munmap: case SYS_mremap: case SYS_mprotect: case SYS_madvise: case SYS_process_madvise:
	case SYS_mlock: case SYS_mlock2: case SYS_munlock: case SYS_munlockall: case SYS_remap_file_pages:
	case SYS_shmat: case SYS_shmdt: case SYS_mbind: case SYS_move_pages: case SYS_migrate_pages:
		return DIRTY_MEMORY;
	case SYS_setuid: case SYS_setgid: case SYS_setreuid: case SYS_setregid: case SYS_setresuid: case SYS_setresgid:
	case SYS_setfsuid: case SYS_setfsgid: case SYS_setgroups: case SYS_capset: case SYS_setpgid: case SYS_setsid:
	case SYS_rt_sigaction: case SYS_rt_sigprocmask: case SYS_sigaltstack: case SYS_alarm: case SYS_setitimer:
	case SYS_timer_create: case SYS_setrlimit: case SYS_prlimit64: case SYS_setpriority: case SYS_ioprio_set:
	case SYS_sched_setscheduler: case SYS_sched_setparam: case SYS_sched_setattr: case SYS_sched_setaffinity:
	case SYS_personality: case SYS_set_tid_address: case SYS_set_robust_list: case SYS_unshare: case SYS_setns:
	case SYS_io_uring_setup: case SYS_io_uring_enter: case SYS_io_uring_register: case SYS_rseq: case SYS_set_thread_area:
	case SYS_landlock_restrict_self: case SYS_set_mempolicy:
	case SYS_chroot: case SYS_add_key: case SYS_request_key: case SYS_keyctl: case SYS_seccomp:
		return DIRTY_TASK;
	case SYS_prctl:
		return prctl_dirty_state(args[0]);
	case SYS_arch_prctl:
		return args[0] == ARCH_GET_FS || args[0] == ARCH_GET_GS ? 0 : DIRTY_TASK;
	case SYS_sethostname: case SYS_setdomainname:
		return DIRTY_NAMES;
	case SYS_setsockopt:
		return option_dirty_state(args[1], args[2]);
	case SYS_bpf:
		return bpf_dirty_state(args[0], (const void *)args[1]);
	case SYS_mq_open:
		return DIRTY_QUEUES;
	case SYS_ioctl:
		return ioctl_dirty_state(args[1]);
	case SYS_socket:
		return socket_dirty_state(args[0], args[2]);
	case SYS_mount:
		return mount_dirty_state((const char *)args[1], (const char *)args[2], args[3]);
	case SYS_fsmount: case SYS_open_tree: case NR_OPEN_TREE_ATTR:
		proc->remounted = true;
		return 0;
	case SYS_umount2: case SYS_pivot_root: case SYS_move_mount: case SYS_mount_setattr: case SYS_fspick:
		proc->remounted = true;
		return DIRTY_MOUNTS;
	}
	return DIRTY_PROCESS;
}

// AIO contexts are out of later programs' reach, and each takes two grace periods to destroy. So
// they are left to go together with the address space.
enum { MAX_AIO_CONTEXTS = 64 };

// Closing walks every number that it is given, and all of them take longer than most programs.
// The kernel gives out the lowest free one, unless the call returns another.
static void note_descriptors(long number, long result)
{
	uint32_t highest = proc->highest_fd > STDERR_FILENO ? proc->highest_fd : STDERR_FILENO;
	if (number == SYS_recvmsg || number == SYS_recvmmsg || number == SYS_io_uring_enter)
		highest = PROGRAM_FDS;
	else if (result > highest && result < PROGRAM_FDS)
		highest = result;
	// Other calls store at most a pair in memory.
	proc->highest_fd = highest + 2;
}

void note_made(long creator, long id)
{
	uint32_t index = proc->made_count++;
	if (index < MAX_CALLS) {
		proc->made[index].creator = creator;
		proc->made[index].id = id;
	} else {
		proc->dirty |= DIRTY_PROCESS;
	}
}

void note_dirty_state(long number, const uint64_t args[6], long result)
{
	static _Atomic unsigned aio_contexts;
	note_descriptors(number, result);
	if (number == SYS_seccomp || (number == SYS_prctl && args[0] == PR_SET_SECCOMP))
		proc->filtered = true;
	switch (number) {
	case SYS_io_setup:
		proc->dirty |= ++aio_contexts > MAX_AIO_CONTEXTS ? DIRTY_PROCESS : 0;
		break;
	case SYS_msgget: case SYS_semget: case SYS_shmget: case SYS_clone: case SYS_clone3: case SYS_fork:
		note_made(number, result);
		break;
	default:
		proc->dirty |= dirty_state_of(number, args);
	}
}
