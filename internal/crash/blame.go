package crash

import (
	"regexp"
	"slices"
	"strings"
)

// A blame picks the function that a title names from a stack without helpers, or returns "" if that is empty.
type blame func(frames []string) string

// callEntry matches what an architecture puts before a system call's name.
var callEntry = regexp.MustCompile(`^(?:__(?:x64|ia32|arm64)_|__(?:se|do)_sys_|_{0,4}sys_|ksys_)`)

func innermost(frames []string) string {
	if len(frames) == 0 {
		return ""
	}
	return frames[0]
}

// outermost blames the entry to the subsystem, since a busy loop is caught at a new place each time.
func outermost(frames []string) string {
	for i, name := range frames {
		// A CPU that waits for another's answer is a victim, whatever it was doing.
		if strings.HasPrefix(name, "smp_call_function") {
			return "smp_call_function"
		}
		if dispatchers.MatchString(name) {
			return frames[max(i-1, 0)]
		}
	}
	return innermost(frames)
}

// waiter blames the caller of a wait. All that queue behind the RTNL or a grace period share one cause.
func waiter(frames []string) string {
	for _, name := range frames {
		if strings.HasPrefix(name, "rtnl_lock") {
			return name
		}
		if gracePeriods.MatchString(name) {
			return "synchronize_rcu"
		}
	}
	caller := slices.IndexFunc(frames, func(name string) bool { return !waits.MatchString(name) })
	return innermost(frames[max(caller, 0):])
}

// dispatchers hand work to a subsystem.
var dispatchers = anyOf(
	// System calls.
	`do_(?:fast_)?syscall_(?:64|32)`,
	`do_int80_(?:emulation|syscall_32)`,
	`(?:x64|ia32)_sys_call`,
	`invoke_syscall`,
	`(?:do_)?el0_svc.*`,

	// Threads, work and what a task does on its way back to user space.
	`kthread`,
	`ret_from_fork`,
	`smpboot_thread_fn`,
	`cpu_startup_entry`,
	`process_(?:one_work|scheduled_works)`,
	`task_work_run`,
	`(?:syscall_|irqentry_)?exit_to_user_mode.*`,
	`fput`,

	// Interrupts, timers and other deferred calls.
	`handle_irq_event(?:_percpu)?`,
	`(?:do|handle)_softirqs?`,
	`run_ksoftirqd`,
	`tasklet_(?:hi_)?action.*`,
	`call_timer_fn`,
	`(?:run|expire)_timers`,
	`run_timer_(?:base|softirq)`,
	`hrtimer_run_.*`,
	`rcu_(?:do_batch|core)`,

	// Operations on files.
	`vfs_(?:iter_)?(?:read|write|ioctl|open).*`,
	`do_iter_.*`,
	`(?:call|new_sync)_(?:read|write)(?:_iter)?`,
	`(?:\w+_)?k?sys_ioctl`,
	`(?:compat_)?blkdev_ioctl`,
	`do_dentry_open`,
	`(?:call|do)_mmap`,
	`mmap_region`,
	`do_(?:page_)?fault`,

	// Operations on sockets, and packets that arrive.
	`sock_(?:sendmsg|recvmsg)(?:_nosec)?`,
	`sock_(?:release|mmap|common_setsockopt)`,
	`(?:compat_)?sock_(?:do_)?ioctl`,
	`sk_common_release`,
	`do_sock_setsockopt`,
	`kernel_(?:listen|accept)`,
	`(?:\w+_)?sys_(?:connect(?:_file)?|socketpair)`,
	`sys_(?:setsockopt|listen)`,
	`(?:rt|nf)netlink_rcv_msg`,
	`netlink_dump(?:_start)?`,
	`netif_receive_skb.*`,
)

// fileSystemDispatchers call a file system's own operations. syzkaller's titles for stalls go past them.
var fileSystemDispatchers = anyOf(
	`(?:legacy|vfs)_get_tree`,
	`(?:legacy_reconfigure|reconfigure_super)`,
	`(?:generic_shutdown|deactivate_locked)_super`,
	`lookup_(?:open|slow|one_qstr.*|hash)`,
	`open_last_lookups`,
	`path_openat`,
	`vfs_(?:create|mkdir|mknod|symlink|link|unlink|rmdir|rename|fallocate|fsync(?:_range)?|getattr_nosec)`,
	`vfs_(?:get|set|list|remove)xattr`,
	`notify_change`,
	`iterate_dir`,
	`statfs_by_dentry`,
	`evict`,
	`do_writepages`,
)

// watchdogs notice a stall from an interrupt of the CPU that is stuck.
var watchdogs = anyOf(
	`watchdog_(?:timer_fn|overflow_callback|hardlockup_check)`,
	`rcu_(?:sched_clock_irq|dump_cpu_stacks)`,
	`update_process_times`,
	`nmi_cpu_backtrace`,
)

// interruptEntries are the outermost frames of an interrupt.
var interruptEntries = anyOf(
	`(?:asm_)?(?:sysvec_.*|exc_nmi)`,
	`el1_interrupt`,
	`el1h_64_irq`,
)

// bystanders are the entries of the stacks that a report of a stall shows beside that of its cause.
var bystanders = anyOf(
	`do_idle`,
	`rcu_gp_kthread`,
	`rcu_tasks_kthread`,
)

// gracePeriods wait for every reader of RCU.
var gracePeriods = anyOf(`synchronize_(?:s?rcu.*|net|sched.*)`)

// waits put a task to sleep. Most subsystems have their own, so these go by the words in a name.
var waits = anyOf(
	`.*sched.*`,
	`.*wait.*`,
	`.*completion.*`,
	`.*_(?:slow)?lock.*`,
	`(?:.*_)?down(?:_.*)?`,
	`.*rwsem.*`,
	`.*kthread.*`,
	`.*synchronize.*`,
	`rcu_barrier.*`,
)
