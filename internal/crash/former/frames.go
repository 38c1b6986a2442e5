package former

import (
	"regexp"
	"slices"
	"strings"
)

var frameLine = regexp.MustCompile(`^\s*(?:RIP: 0010:|pc : |\[<[0-9a-f]+>\] )?(\w+)[\w.]*\+0x[0-9a-f]+/0x[0-9a-f]+`)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^_*(?:` + strings.Join(patterns, "|") + `)$`)
}

// innocent matches the functions that detect a bug or merely act for their caller.
var innocent = anyOf(
	`dump_(?:stack.*|backtrace)|show_stack|print_(?:report|address_description|.*_bug|bad_pte)|v?panic|warn.*`,
	`report_bug|handle_bug|bad_page|.*printk.*`,
	`(?:kasan|asan|kfence|kmsan|msan|ubsan|sanitizer|fortify|kmemleak)_.*`,
	`check_(?:region.*|memory_region|slab_allocation|canary|object_size|heap_object)|usercopy_abort`,
	`(?:asm_)?(?:exc|sysvec)_.*|page_fault_oops|die.*|irq_exit_rcu|nmi_.*|hrtimer_(?:interrupt|run_queues)`,
	`watchdog.*|rcu_(?:dump|check|sched_clock).*|tick_.*|update_process_times|sched_show_task`,
	`el1h?_.*|(?:do_|call_on_)(?:interrupt_handler|irq_stack)|gic_handle_irq|generic_handle_domain_irq`,
	`handle_percpu_devid_irq|arch_timer_handler_\w+|switch_to|pi_.*|arch_copy_\w+_user`,
	`mem(?:cpy|set|move|cmp|chr).*|str[nl]?(?:len|cpy|cmp|cat|chr|str)|strscpy|sized_strscpy`,
	`(?:raw_)?copy_(?:page_)?(?:from|to)_(?:user|iter)|(?:get|put)_user_\d|rep_(?:movs|stos)_alternative`,
	`k[vz]?free.*|kmem_cache_.*|slab_.*|(?:do_)?(?:k[vz]?|v)(?:m|z|c|re)alloc.*|k?(?:mem|strn?)dup.*`,
	`alloc_(?:frozen_)?pages.*|folio_alloc.*|free_large_kmalloc`,
	`list_(?:add|del|move|splice).*|rb_.*|refcount_.*|kref_.*|debug_(?:object|print_object|check_no_obj).*`,
	`might_(?:sleep|resched|fault)|lockdep_.*|lock_(?:acquire|release).*|check_(?:noncircular|prev.*)`,
	`validate_chain|mark_lock.*`,
	`(?:do_)?(?:raw_)?(?:spin|read|write)_(?:un|try)?lock.*|mutex_.*|down(?:_.*)?|up_(?:read|write)|rwsem_.*`,
	`(?:io_)?schedule(?:_.*)?|wait_for_(?:completion|common).*`,
)

// callEntry matches what an architecture puts before a system call's name.
var callEntry = regexp.MustCompile(`^(?:__(?:x64|ia32|arm64)_|__(?:se|do)_sys_|_{0,4}sys_|ksys_)`)

const maxFrames = 32

// frames returns the first stack of a report.
func frames(lines []string) []string {
	names := []string{}
	for _, line := range lines {
		// A sanitiser names the innermost frame in its first line too, which outlasts a broken stack.
		if strings.HasPrefix(line, "BUG: K") {
			_, line, _ = strings.Cut(line, " in ")
		}
		if endsStack(line) && len(names) > 0 || len(names) == maxFrames {
			break
		}
		if match := frameLine.FindStringSubmatch(line); match != nil && !innocent.MatchString(match[1]) {
			names = append(names, match[1])
		}
	}
	return slices.Compact(names)
}

func endsStack(line string) bool {
	return strings.Contains(line, "</TASK>") ||
		strings.HasPrefix(line, "Allocated by") ||
		strings.HasPrefix(line, "---[ end trace")
}

// firstBut blames the innermost frame that is not of some helpers.
func firstBut(helpers string) func(frames []string) string {
	pattern := anyOf(helpers)
	return func(frames []string) string {
		if i := slices.IndexFunc(frames, func(name string) bool { return !pattern.MatchString(name) }); i >= 0 {
			return frames[i]
		}
		return ""
	}
}

var innermost = firstBut("")

// dispatcher matches the functions that hand work to a subsystem.
var dispatcher = anyOf(
	`do_syscall_64|invoke_syscall|do_el0_svc|x64_sys_call|process_(?:one_work|scheduled_works)|call_timer_fn`,
	`(?:do|handle)_softirqs?|kthread|ret_from_fork|task_work_run|fput`,
	`vfs_(?:read|write|ioctl|open).*|do_iter_.*|(?:x64_|arm64_|se_)?sys_ioctl|do_dentry_open|mmap_region`,
	`do_fault|sock_(?:sendmsg|recvmsg|release|ioctl|do_ioctl)|(?:rt|nf)netlink_rcv_msg`,
)

// outermost blames the entry to the subsystem, since a busy loop is caught at a new place each time.
func outermost(frames []string) string {
	if i := slices.IndexFunc(frames, dispatcher.MatchString); i > 0 {
		return frames[i-1]
	}
	return innermost(frames)
}

var notWaiting = firstBut(`.*(?:sched|_lock|down|completion|kthread|wait).*`)

// waiter blames the caller of a wait. All that queue behind the RTNL or a grace period share one cause.
func waiter(frames []string) string {
	for _, name := range frames {
		if name == "rtnl_lock" {
			return name
		}
		if strings.Contains(name, "synchronize_") &&
			(strings.Contains(name, "rcu") || strings.HasSuffix(name, "_net")) {
			return "synchronize_rcu"
		}
	}
	return notWaiting(frames)
}
