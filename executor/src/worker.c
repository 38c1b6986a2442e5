// The process that runs programs. One thread at a time has the turn and moves the program on;
// a thread that loses it while blocked finishes its own call and parks.
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "executor.h"

enum {
	STACK_BYTES = 256 << 10,
	// Bounds whatever builds up unnoticed, such as a large descriptor table.
	PROGRAMS_PER_WORKER = 1000,
	DRAIN_US = 50000,
};

static _Alignas(16) uint8_t stacks[MAX_THREADS][STACK_BYTES];
static unsigned programs_run, threads_born;
static bool running, prepared[MAX_THREADS];
static _Atomic bool draining;

static int thread_main(void *index);

static _Noreturn void retire(void)
{
	RAW(SYS_exit_group, 0);
	__builtin_trap();
}

// The watcher is in another process and cannot make threads here, so one always waits ready.
static void ensure_spare(void)
{
	if (parked_thread() || threads_born == MAX_THREADS)
		return;
	unsigned index = threads_born++;
	struct thread *thread = &proc->threads[index];
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_PARENT_SETTID;
	thread->state = THREAD_PARKED;
	if (clone(thread_main, stacks[index] + STACK_BYTES, flags, (void *)(uintptr_t)index, &thread->tid) < 0) {
		thread->state = THREAD_UNBORN;
		threads_born--;
	}
}

static void await_request(void)
{
	// Each waking of an idle proc is at the cost of a busy one.
	long longest_us = nap_costing(100);
	for (long nap_us = nap_costing(2); proc->ring->submitted == proc->ring->finished; nap_us += nap_us < longest_us ? nap_us : 0) {
		set_activity(ACTIVITY_STARVED);
		// Its own sleeping must not fill the trace that the host may still be reading.
		trace_discard(&proc->threads[0].trace);
		sleep_us(nap_us);
	}
	set_activity(ACTIVITY_EXECUTOR);
}

static void begin_program(struct slot *slot)
{
	slot->calls = 0;
	memset(prepared, 0, sizeof(prepared));
	forget_submissions();
	program_begin(proc->ring->data + slot->offset, slot->size);
	running = true;
}

static void begin_request(void)
{
	await_request();
	struct slot *slot = current_slot();
	proc->seen_us = proc->seen_us ?: now_us();
	if (!network_is_fit(slot->flags)) {
		proc->dirty |= DIRTY_NETWORK;
		retire();
	}
	// Only the supervisor has the power to see to these.
	if (slot->sandbox != proc->sandbox || slot->devices & ~proc->devices || !trace_suits(slot)) {
		proc->dirty |= DIRTY_PROCESS;
		retire();
	}
	if (programs_run && (slot->flags & REQUEST_FRESH || programs_run >= PROGRAMS_PER_WORKER))
		retire();
	programs_run++;
	slot->calls = 0;
	slot->release.flags = 0;
	proc->remounted = false;
	trace_begin_remote(slot);
	for (char byte; slot->flags & REQUEST_TAP && RAW(SYS_read, TAP_FD, (uintptr_t)&byte, 1) > 0;)
		;
	proc->ran = false;
	proc->began_us = run_time_us();
	proc->ring->started = proc->ring->finished + 1;
	if (slot->flags & REQUEST_GLOB) {
		answer_glob(slot);
		finish_request(STATUS_DONE);
		return;
	}
	add_mounts(slot->mounts);
	begin_program(slot);
}

static bool others_busy(unsigned self, bool interrupt)
{
	bool busy = false;
	for (unsigned i = 0; i < threads_born; i++) {
		if (i != self && proc->threads[i].state == THREAD_BUSY) {
			busy = true;
			if (interrupt)
				interrupt_thread(&proc->threads[i]);
		}
	}
	return busy;
}

// drain interrupts the calls that are still blocked, and returns false if one stays so.
static bool drain(unsigned self)
{
	if (!others_busy(self, false))
		return true;
	draining = true;
	int64_t deadline = run_time_us() + DRAIN_US;
	for (int round = 0; others_busy(self, true); round++) {
		if (run_time_us() > deadline || (round > 2 && proc->dirty >= DIRTY_TASK))
			return false;
		if (round < 2)
			RAW(SYS_sched_yield, 0);
		else
			sleep_us(500);
	}
	draining = false;
	return true;
}

static void prepare_thread(unsigned self)
{
	if (!prepared[self]) {
		prepared[self] = true;
		trace_prepare(self, current_slot()->flags);
	}
}

static void end_request(unsigned self)
{
	struct slot *slot = current_slot();
	running = false;
	trace_end_remote(slot);
	proc->ran = true;
	bool drained = drain(self);
	if (drained && slot->loops) {
		slot->loops--;
		close_program_fds();
		for (unsigned i = 0; i < MAX_THREADS; i++)
			if (prepared[i])
				trace_rewind(&proc->threads[i].trace);
		begin_program(slot);
		return;
	}
	read_ring_answers(self, slot);
	if (drained) {
		prepare_thread(self);
		release_program(self, slot);
	}
	network_settle(slot->flags);
	if (!drained || !reset_worker(self, slot))
		retire();
	finish_request(STATUS_DONE);
}

// run_call returns whether this thread still has the turn.
static bool run_call(unsigned self, struct call *call)
{
	struct slot *slot = current_slot();
	struct call_result *result = &slot->results[call->index];
	*result = (struct call_result){0};
	slot->calls = call->index + 1;
	prepare_thread(self);
	uint32_t handoff = 0;
	struct thread *spare = call->async ? parked_thread() : NULL;
	if (spare) {
		wake_thread(spare);
	} else {
		proc->call = call->index;
		proc->patience_ms = call->patience_ms;
		proc->handoff = handoff = 1 + proc->serial++ % (1 << 24) * MAX_THREADS + self;
	}

	long returned = make_call(self, call, result);
	bool kept = handoff && atomic_compare_exchange_strong(&proc->handoff, &handoff, 0);
	if (returned == -EINTR && draining) {
		result->flags |= CALL_BLOCKED;
		return false;
	}
	// The kernel's errors are the last 4095 values.
	if ((unsigned long)returned > -4096UL) {
		result->error = -returned;
	} else {
		memcpy(result->returned, &returned, sizeof(returned));
		program_keep_results(self, call, returned);
		read_netlink_answer(self, call, result);
	}
	result->flags |= CALL_FINISHED;
	// This call may have woken a blocked one, whose results the next call may need.
	if (kept && others_busy(self, false))
		RAW(SYS_sched_yield, 0);
	return kept;
}

// take_turn runs programs until the turn has passed to another thread, or must go back to the first.
static bool take_turn(unsigned self)
{
	ensure_spare();
	for (struct call call;;) {
		if (running && program_next_call(self, &call)) {
			if (!run_call(self, &call))
				return false;
		} else if (running) {
			end_request(self);
		} else if (self == 0) {
			begin_request();
		} else {
			// Every program starts on the first thread, as it would in a new process.
			return true;
		}
	}
}

static int thread_main(void *index)
{
	unsigned self = (uintptr_t)index;
	struct thread *thread = &proc->threads[self];
	for (;;) {
		while (thread->state == THREAD_PARKED)
			futex_wait(&thread->state, THREAD_PARKED);
		bool hand_back = take_turn(self);
		thread->state = THREAD_PARKED;
		if (hand_back)
			wake_thread(&proc->threads[0]);
	}
	return 0;
}

static int first_thread_main(void *unused)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return thread_main(unused);
}

// start_worker runs in the fork server, whose variables the last worker has used.
pid_t start_worker(void)
{
	programs_run = 0;
	threads_born = 1;
	running = draining = false;
	proc->handoff = 0;
	proc->filtered = false;
	for (unsigned i = 0; i < MAX_THREADS; i++) {
		proc->threads[i].state = i ? THREAD_UNBORN : THREAD_BUSY;
		proc->threads[i].trace.record_words = 0;
	}
	return clone(first_thread_main, stacks[0] + STACK_BYTES, CLONE_VM | CLONE_PARENT_SETTID | SIGCHLD, NULL, &proc->threads[0].tid);
}
