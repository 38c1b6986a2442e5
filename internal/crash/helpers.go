package crash

import (
	"regexp"
	"strings"
)

// anyOf matches whole names of functions, whatever underscores lead them, and with the suffix that
// allocation profiling adds.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^_*(?:` + strings.Join(patterns, "|") + `)(?:_noprof)?$`)
}

// helpers are the functions that detect a bug, or merely act on what their caller gives them. A title that
// named one would merge the bugs of all its callers. A pattern that starts with (?:.*_)? takes in
// the wrappers that subsystems have for it.
var helpers = anyOf(
	// What prints a report.
	`dump_(?:stack.*|backtrace)`,
	`show_(?:stack|regs|trace_log_lvl)`,
	`sched_show_task`,
	`stack_trace_(?:save.*|consume_entry.*)`,
	`(?:arch|kunwind)_stack_walk.*`,
	`print_(?:report|address_description|tainted|trailer|bad_pte|bad_page_map|\w+_bug)`,
	`(?:get|add)_taint`,
	`(?:.*_)?v?panic`,
	`check_panic_on_warn`,
	`warn(?:_slowpath_.*|_printk|_alloc|_bogus_irq_restore|_thunk.*)?`,
	`WARN_trap`,
	`(?:report|handle|fixup)_bug(?:_entry)?`,
	`(?:.*_)?(?:assertfail|assfail|asswarn)`,
	`stack_chk_fail`,
	`bad_page`,

	// The way from a fault or an interrupt to its handler, on x86.
	`(?:asm_)?(?:exc|sysvec)_.*`,
	`(?:asm_)?common_interrupt`,
	`irq_exit(?:_rcu)?`,
	`irqentry_(?:enter|exit)(?:_cond_resched)?`,
	`do_(?:error_)?trap`,
	`(?:handle_)?invalid_op`,
	`die(?:_addr|_body|_kernel_fault)?`,
	`page_fault_oops`,
	`(?:x86_)?(?:indirect|return)_(?:its_)?thunk.*`,

	// The same on arm64.
	`el1h?_.*`,
	`(?:do_|call_on_)(?:interrupt_handler|irq_stack)`,
	`do_(?:kernel_fault|translation_fault|tag_check_fault|tag_recovery|mem_abort|bad_area)`,
	`report_tag_fault`,
	`(?:handle_|panic_)?bad_stack`,

	// Sanitisers, and other checks of accesses.
	`(?:.*_)?(?:kasan|kmsan|kcsan|ubsan)(?:_.*)?`,
	`(?:asan|hwasan|msan|tsan|sanitizer|kfence|kmemleak)_.*`,
	`instrument_.*`,
	`handle_overflow`,
	`check_(?:region.*|memory_region.*|slab_allocation|page_allocation|canary)`,
	`check_(?:object_size|heap_object|stack_object|copy_size)`,
	`usercopy_(?:abort|warn)`,
	`fortify_.*`,
	`copy_overflow`,
	`read_word_at_a_time`,
	`(?:read|write)_once_.*`,
	`phys_addr(?:_symbol)?`,
	`virt_to_phys`,

	// Debug objects.
	`debug_(?:object.*|print_object|check_no_\w+_freed)`,
	`debug_(?:assert_init|activate|deactivate|init|timer_.*|hrtimer_.*|work_.*|rcu_head_.*)`,
	`lookup_object_or_alloc`,
	`(?:timer|hrtimer|work)_(?:is_static_object|fixup_.*)`,

	// Checks of context, and tracing.
	`(?:might|cant)_(?:sleep|resched|fault|alloc|migrate)`,
	`check_preemption_disabled`,
	`debug_smp_processor_id`,
	`this_cpu_preempt_check`,
	`preempt_count_(?:add|sub)`,
	`local_bh_(?:en|dis)able(?:_ip)?`,
	`trace_(?:hard|soft)irqs_.*`,
	`perf_trace_.*`,

	// Lockdep.
	`(?:.*_)?lockdep(?:_.*)?`,
	`(?:.*_)?lock_(?:acquired?|release)`,
	`lock_(?:contended|sync|downgrade|set_class|is_held_type|(?:re|un)?pin_lock)`,
	`(?:register|look_up)_lock_class`,
	`assign_lock_key`,
	`hlock_class`,
	`check_(?:noncircular|prevs?_add|deadlock|irq_usage|usage_\w+|wait_context|flags)`,
	`print_(?:bad_irq_dependency|lock_\w+)`,
	`validate_chain`,
	`valid_state`,
	`mark_(?:lock(?:_irq)?|usage)`,
	`(?:reacquire|mark)_held_locks`,
	`fs_reclaim_(?:acquire|release)`,
	`seqprop_assert`,

	// Locks.
	`(?:.*_)?(?:spin|read|write)_(?:un|try)?lock.*`,
	`raw_spin_rq_.*`,
	`(?:spin|rwlock)_(?:bug|dump)`,
	`debug_(?:spin|mutex|rwsem|rt_mutex)_.*`,
	`(?:rt_|ww_)?mutex_.*`,
	`rtlock_slowlock.*`,
	`osq_(?:un)?lock`,
	`owner_on_cpu`,
	`(?:down|up)`,
	`down_(?:common|interruptible|killable|timeout|trylock)`,
	`(?:.*_)?(?:down|up)_(?:read|write).*`,
	`downgrade_write`,
	`(?:percpu_)?rwsem_.*`,
	`(?:un)?lock_(?:page|sock)(?:_nested|_fast|_killable)?`,
	`release_sock`,
	`folio_(?:un)?lock(?:_killable)?`,
	`cleanup_srcu_struct`,

	// Atomics, bits and counts of references.
	`(?:arch_|raw_)?atomic(?:64|_long)?_(?:read|set|inc|dec|add|sub|and|or|xor|fetch|xchg|cmpxchg|try).*`,
	`(?:.*_)?(?:set|clear|change|test)_bit(?:_lock|_unlock)?`,
	`find_(?:first|next|last)_(?:zero_|and_)?bit`,
	`refcount_.*`,
	`kref_.*`,
	`(?:.*_)?ref_tracker_.*`,

	// Sleeping and waking.
	`(?:io_|preempt_|rt_mutex_)?schedule(?:_timeout.*|_hrtimeout.*|_preempt_disabled|_rtlock)?`,
	`preempt_schedule_.*`,
	`schedule_(?:bug|debug)`,
	`cond_resched`,
	`(?:context_switch|switch_to)`,
	`(?:msleep|usleep_range).*`,
	`s?wake_up(?:_common.*|_locked.*|_sync.*|_on_current_cpu|_pollfree|_bit|_process|_state|_one|_all)?`,
	`try_to_wake_up`,
	`(?:default|autoremove|woken)_wake_function`,
	`(?:add|remove)_wait_queue.*`,
	`prepare_to_s?wait.*`,
	`finish_s?wait`,
	`complete(?:_all|_with_flags)?`,
	`(?:.*_)?wait_for_(?:completion|common).*`,
	`kthread_stop(?:_put)?`,

	// Work queues.
	`(?:.*_)?(?:queue|mod)_(?:delayed_|rcu_)?work(?:_on|_node)?`,
	`schedule_(?:delayed_)?work(?:_on)?`,
	`(?:kthread_|start_)?flush_(?:delayed_|rcu_)?work(?:er)?`,
	`(?:cancel|disable|enable)_(?:delayed_)?work(?:_sync|_timer)?`,
	`.*_cancel_(?:delayed_)?work_sync`,
	`(?:flush|drain|destroy)_workqueue.*`,
	`(?:init|(?:kthread_)?insert)_work`,
	`(?:try_to|work)_grab_pending`,
	`check_flush_dependency`,

	// Timers.
	`(?:add|mod|del|try_to_del)_timer(?:_sync|_on|_pending|_global|_local)?`,
	`timer_(?:delete|shutdown|reduce|init_key).*`,
	`init_timer_(?:on_stack_)?key`,
	`(?:internal_add|enqueue|detach)_timer`,
	`detach_if_pending`,
	`lock_(?:hr)?timer_base`,
	`hrtimer_(?:init|setup|start.*|cancel|try_to_cancel|active)`,
	`(?:enqueue|remove)_hrtimer`,
	`sk_(?:reset|stop)_timer(?:_sync)?`,

	// Memory and strings. On arm64, the same code also has a name for use before the MMU is on.
	`(?:.*_)?mem(?:cpy|set|move|cmp|chr|dup).*`,
	`(?:.*_)?str(?:n|l|s)?(?:len|cpy|cmp|casecmp|cat|chr|str|dup)(?:nul|_pad|_const|_(?:from_)?(?:user|kernel).*)?`,
	`str(?:rchr|sep|c?spn|pbrk|im|replace)`,
	`(?:bcmp|memscan|memzero_explicit|skip_spaces|sysfs_streq|(?:sysfs_)?match_string)`,
	`(?:.*_)?(?:k|v|kv)(?:mem|strn?)dup.*`,
	`(?:kstrto|simple_strn?to|parse_integer).*`,
	`pi_(?:clear|copy)_page`,
	`crc(?:\d+.*|_itu_t|_ccitt|_t10dif.*)`,

	// Formatting and logging.
	`(?:v|bstr_|vbin_)?s?printf`,
	`(?:.*_)?(?:v?sc?n|kv?as)printf(?:_const)?`,
	`v?sscanf`,
	`(?:string|string_nocheck|pointer|number|format_decode|va_format)`,
	`(?:widen|hex|symbol|resource|uuid|escaped|bitmap|bitmap_list|mac_address|ptr|pointer)_string`,
	`(?:ip\w*|flags|fourcc|fwnode\w*|device_node|dev_driver)_string(?:_sa)?`,
	`(?:file_)?dentry_name`,
	`(?:default|restricted)_pointer`,
	`string_(?:un)?escape.*`,
	`seq_(?:buf_)?(?:v?printf|puts|write)`,
	`sysfs_emit(?:_at)?`,
	`.*printk.*`,
	`(?:net)?dev_(?:emerg|alert|crit|err|warn|notice|info|err_probe)`,
	`dynamic_(?:pr_debug|dev_dbg|netdev_dbg)`,
	`hex_dump_to_buffer`,
	`print_hex_dump.*`,

	// Copies to and from user space, and to and from devices.
	`(?:.*_)?copy_(?:mc_|struct_)?(?:from|to)_user.*`,
	`(?:.*_)?copy_(?:mc_|page_|folio_)?(?:from|to)_iter.*`,
	`copy_(?:(?:user|mc)_(?:generic|enhanced|short).*|(?:from|to)_sockptr.*)`,
	`copy(?:in|out)`,
	`(?:get|put)_user(?:_nocheck)?(?:_\d|_handle_exception)?`,
	`get_user_pages.*`,
	`(?:arch_)?clear_user.*`,
	`rep_(?:movs|stos)_alternative`,
	`extract_(?:user|iter)_to_sg`,
	`(?:read|write)[bwlq]`,
	`io(?:read|write)\d+.*`,
	`logic_(?:in|out)s?[bwl]`,

	// Lists, trees and tables.
	`(?:.*_)?[hlp]?list_(?:add|del|move|replace|splice)(?:_(?:tail|init|entry|head|first|batch|careful|rcu))*`,
	`list_(?:add|del_entry)_valid(?:_or_report)?`,
	`klist_.*`,
	`rb_(?:insert|erase|first|last|next|prev|replace|rotate|add|link|set_parent|change_child).*`,
	`timerqueue_(?:add|del)`,
	`xas_(?:start|load|find.*|descend)`,
	`rhashtable_lookup.*`,
	`ida_free`,

	// The slab allocator, and its checks.
	`(?:.*_)?k[vz]?free(?:_sensitive|_const|_bulk|_s|_nolock|_call_rcu)?`,
	`(?:.*_)?(?:kv?|v)(?:m|z|c|re)alloc(?:_.*)?`,
	`.*_[ow]?[mzc]alloc`,
	`(?:do_)?kmem_cache_.*`,
	`(?:.*_)?slab_.*`,
	`(?:new|allocate|free|discard)_slab`,
	`shutdown_cache`,
	`free_large_kmalloc`,
	`(?:alloc|free)_(?:debug_processing|consistency_checks)`,
	`(?:free_to_partial_list|free_partial|list_slab_objects|on_freelist)`,
	`(?:get_partial_node|get_from_partial.*|alloc_single_from_.*)`,
	`check_(?:object|slab|bytes_and_report|pad_bytes)`,
	`object_err`,

	// Other allocators, and the page cache.
	`(?:.*_)?alloc_(?:frozen_|slab_)?pages?(?:_.*)?`,
	`(?:vma_|filemap_)?alloc_folio`,
	`folio_alloc.*`,
	`get_(?:free_pages|zeroed_page|page_from_freelist)`,
	`v(?:free|unmap)`,
	`(?:pcpu_alloc|alloc_percpu(?:_gfp)?|free_percpu)`,
	`filemap_get_folio.*`,
	`(?:do_)?read_cache_(?:folio|page).*`,
	`(?:find_or_create_page|pagecache_get_page|grab_cache_page_write_begin)`,
	`(?:find_lock_entries|truncate_inode_pages_range)`,

	// The VFS, where it drops or marks an object that a file system has handed it.
	`i(?:put(?:_final)?|hold)`,
	`(?:fast_|finish_)?dput(?:_to_list)?`,
	`(?:drop|inc|set|clear)_nlink`,
	`brelse`,
	`mark_buffer_dirty.*`,

	// Socket buffers.
	`(?:.*_)?kfree_skb.*`,
	`(?:napi_)?consume_skb`,
	`sk_skb_reason_drop`,
	`skb_(?:release_(?:all|data|head_state)|free_head)`,
	`skb_(?:put|push|pull|trim)`,
	`skb_(?:queue_(?:head|tail|purge.*)|dequeue(?:_tail)?|unlink)`,

	// The driver core, and the classes that register with it.
	`kobject_.*`,
	`add_uevent_var`,
	`(?:put_device|get_device_parent)`,
	`(?:.*_)?device_(?:add|del|unregister|destroy)`,
	`device_(?:add_.*|release.*|remove_file.*|for_each_child.*)`,
	`devres_release_all`,
	`sysfs_remove_.*`,
	`unregister_netdev.*`,
	`(?:tty_unregister_device|hwrng_unregister|i2c_del_adapter|unregister_client)`,

	// The USB core.
	`usb_(?:hcd_)?submit_urb`,
	`usb_(?:kill|poison|unlink)_(?:urb|anchored_urbs)`,
	`usb_(?:free|put)_urb`,
	`usb_(?:internal_)?(?:control|bulk|interrupt)_msg.*`,
	`usb_start_wait_urb`,
	`usb_(?:cache_)?string`,
	`dummy_urb_enqueue`,

	// Rust's libraries, and its ways into C.
	`(?:rustc::)?rust_begin_unwind`,
	`rust_helper_.*`,
	`rust_fmt_argument`,
	`<?(?:core|alloc)::.*`,
	`<?kernel::(?:alloc|sync|str|fmt|print|list|rbtree|uaccess|workqueue)::.*`,
	`<[^:]* as core::.*`,
)

// These are helpers in some formats only.
var (
	// A leak is the fault of whoever keeps the object, not of any of the layers that make it.
	anyAllocator = anyOf(
		`.*alloc.*`,
		`(?:.*_)?(?:kmem|mmap)(?:_.*)?`,
		`create_object`,
		`idr_get_free`,
		`list_lru_init`,
		`pcpu_create_chunk`,
	)
	// Generic code is the first to look at uninitialised data that others have made.
	dataHandlers = anyOf(
		`.*alloc_skb.*`,
		`netlink_(?:ack.*|rcv_skb)`,
		`(?:crypto|cipher|drbg|rng)_.*`,
		`.*_encrypt`,
	)
	// A page is found to be bad as it passes through the allocator.
	pageHandlers = anyOf(
		`.*alloc.*`,
		`.*(?:free|put|get|update|release|prep_new|check_new)_(?:frozen_|unref_|tail_)?(?:page|folio).*`,
		`folios?_.*`,
		`filemap_(?:unaccount|remove)_folio`,
		`delete_from_page_cache.*`,
		`truncate_inode_.*`,
		`page_frag_free`,
		`.*(?:vmap|page_owner).*`,
	)
	// A lock that was never set up is met first by a subsystem's own way to take it.
	lockWrappers = anyOf(`(?:.*_)?(?:un|try)?lock(?:_.*)?`)
	// The lock of a work item stands for the subsystem that owns it.
	workRunners = anyOf(`process_(?:one_work|scheduled_works)`)
	// Code that owns a debug object for others, or frees the memory that holds one.
	objectKeepers = anyOf(
		`.*rcu.*`,
		`(?:debug|timer|hrtimer|percpu)_.*`,
		`free_(?:pcp|pages?|unref|frozen)(?:_.*)?`,
		`remove_vm_area`,
	)
	// These libraries check the arguments of all their functions.
	procFunctions = anyOf(`proc_.*`)
	rcuFunctions  = anyOf(`.*rcu.*`)
	skbFunctions  = anyOf(`skb_.*`)
)
