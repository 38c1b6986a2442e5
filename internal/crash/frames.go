package crash

import (
	"regexp"
	"strings"
)

// frameLine matches a frame that the unwinder is sure of; the others begin with "?". The name ends
// before suffixes such as ".cold" and ".isra.0", which vary with the compiler.
var frameLine = regexp.MustCompile(`^\s*(?:RIP: 0010:)?(\w+)[\w.]*\+0x[0-9a-f]+/0x[0-9a-f]+`)

// innocent matches the functions that detect a bug or merely act for their caller.
var innocent = regexp.MustCompile(`^_*(?:` + strings.Join([]string{
	`dump_stack.*|show_stack|print_(?:report|address_description|.*_bug|bad_pte)|panic|warn.*|report_bug|handle_bug|bad_page`,
	`(?:kasan|asan|kfence|kmsan|msan|ubsan|sanitizer|fortify)_.*|check_(?:region.*|memory_region|slab_allocation|canary|object_size|heap_object)|usercopy_abort`,
	`(?:asm_)?(?:exc|sysvec)_.*|page_fault_oops|die.*|irq_exit_rcu|nmi_.*|hrtimer_(?:interrupt|run_queues)|watchdog.*|rcu_(?:dump|check|sched_clock).*|tick_.*|update_process_times|sched_show_task`,
	`mem(?:cpy|set|move|cmp|chr).*|str[nl]?(?:len|cpy|cmp|cat|chr)|strscpy|sized_strscpy|(?:raw_)?copy_(?:from|to)_(?:user|iter)|rep_(?:movs|stos)_alternative`,
	`k[vz]?free.*|kmem_cache_free.*|slab_free.*|k[vz]?malloc.*|kmem_cache_alloc.*|alloc_(?:frozen_)?pages.*`,
	`list_(?:add|del).*|refcount_.*|might_(?:sleep|resched|fault)|lockdep_.*|lock_(?:acquire|release).*|check_(?:noncircular|prev.*)|validate_chain`,
	`(?:do_)?(?:raw_)?(?:spin|read|write)_(?:un|try)?lock.*|mutex_(?:un)?lock.*|down(?:_.*)?|rwsem_.*|(?:io_)?schedule(?:_.*)?|wait_for_(?:completion|common).*`,
}, "|") + `)$`)

const maxFrames = 32

// frames returns the first stack of a report.
func frames(lines []string) []string {
	names := []string{}
	for _, line := range lines {
		if ended := strings.Contains(line, "</TASK>") || strings.HasPrefix(line, "Allocated by"); ended && len(names) > 0 || len(names) == maxFrames {
			break
		}
		if match := frameLine.FindStringSubmatch(line); match != nil && !innocent.MatchString(match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}
