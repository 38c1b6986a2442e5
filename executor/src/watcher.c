// Sees that a call has blocked, with no timeout. The watcher has the idle priority, so it gets
// the CPU when the calling thread sleeps, and then passes the rest of the program to another.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

enum {
	// An uninterruptible sleep, for a disk or a grace period, mostly ends by itself.
	UNINTERRUPTIBLE_PATIENCE_MS = 100,
	NAP_US = 500,
	IDLE_NAP_US = 5000,
	// With the usual priority, each look takes the CPU from the program. So it gets one look, and a few
	// more after a blocked call, since those come in runs.
	HURRIED_NAP_US = 4000,
	LOOKS_AFTER_BLOCK = 3,
	// Between calls, a worker sleeps only for a nap or two at a time.
	STUCK_NAPS = 20,
	FUSE_NAPS = 10,
};

static _Atomic pid_t watcher_tid;
static _Atomic bool hurried;
static unsigned hurried_looks;

// scheduler_state returns the letter that ps shows for a thread.
static char scheduler_state(unsigned thread)
{
	static struct {
		pid_t tid;
		int fd;
	} opened[MAX_THREADS];
	char text[64];
	pid_t tid = proc->threads[thread].tid;
	if (opened[thread].tid != tid) {
		if (opened[thread].tid)
			close(opened[thread].fd);
		snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", tid, tid);
		opened[thread].fd = open(text, O_RDONLY);
		opened[thread].tid = tid;
	}
	ssize_t size = pread(opened[thread].fd, text, sizeof(text), 0);
	const char *name_end = size > 2 ? memrchr(text, ')', size - 2) : NULL;
	return name_end ? name_end[2] : '?';
}

static void pass_on(uint32_t handoff, unsigned holder)
{
	struct call_result *result = &current_slot()->results[proc->call % MAX_CALLS];
	struct thread *spare = parked_thread();
	if (!spare) {
		interrupt_thread(&proc->threads[holder]);
		sleep_us(NAP_US);
	} else if (atomic_compare_exchange_strong(&proc->handoff, &handoff, 0)) {
		result->flags |= CALL_BLOCKED;
		wake_thread(spare);
	}
}

// A filter can kill or block a thread between calls, while the parked ones keep the worker alive.
static void end_stuck_worker(void)
{
	static unsigned naps;
	bool stuck = proc->filtered;
	for (unsigned i = 0; stuck && i < MAX_THREADS; i++)
		stuck = proc->threads[i].state != THREAD_BUSY || !strchr("RD", scheduler_state(i));
	naps = stuck ? naps + 1 : 0;
	if (naps == STUCK_NAPS && request_is_open())
		kill(proc->threads[0].tid, SIGKILL);
}

// Once its program has ended, a worker sleeps for long only on a FUSE connection that nobody serves.
static void free_ended_worker(void)
{
	static unsigned naps;
	naps = proc->ran && request_is_open() ? naps + 1 : 0;
	for (unsigned i = 0; naps % FUSE_NAPS == FUSE_NAPS - 1 && i < MAX_THREADS; i++)
		if (proc->threads[i].state == THREAD_BUSY && strchr("SD", scheduler_state(i)))
			abort_fuse_connections();
}

// watcher_hurry lends the usual priority for a look. Another proc that never sleeps
// would otherwise keep the watcher from the CPU, and a blocked call would pass for a hang.
void watcher_hurry(void)
{
	sched_setscheduler(watcher_tid, SCHED_OTHER, &(struct sched_param){0});
	hurried = true;
}

static void nap(long duration_us)
{
	if (hurried && !hurried_looks) {
		// In this order, a priority that is lent in between is not kept for good.
		hurried = false;
		sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
	}
	hurried_looks -= hurried_looks > 0;
	sleep_us(hurried ? HURRIED_NAP_US : duration_us);
}

// The call may have returned since it was looked at.
static void note_call_activity(uint32_t handoff, enum activity activity)
{
	if (proc->handoff == handoff)
		set_activity(activity);
}

static void *watch(void *ready)
{
	// Workers must not inherit its descriptors, and the supervisor changes mount namespace.
	unshare(CLONE_FILES | CLONE_FS);
	watcher_tid = gettid();
	pthread_barrier_wait(ready);
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
	uint32_t seen = 0;
	int64_t since_us = 0;
	for (;;) {
		uint32_t handoff = proc->handoff;
		if (!handoff) {
			end_stuck_worker();
			free_ended_worker();
			nap(run_time_us() - proc->began_us > 100 * IDLE_NAP_US ? IDLE_NAP_US : NAP_US);
			continue;
		}
		if (handoff != seen) {
			seen = handoff;
			since_us = run_time_us();
		}
		unsigned holder = (handoff - 1) % MAX_THREADS;
		char state = scheduler_state(holder);
		int64_t patience_ms = proc->patience_ms + (state == 'S' ? 0 : UNINTERRUPTIBLE_PATIENCE_MS);
		if (state == 'R') {
			note_call_activity(handoff, ACTIVITY_CALL);
			// Even the idle priority gets a sliver of a busy CPU, or has a CPU to itself.
			nap(NAP_US);
		} else if (!patience_ms || run_time_us() - since_us >= patience_ms * 1000) {
			set_activity(ACTIVITY_EXECUTOR);
			pass_on(handoff, holder);
			hurried_looks = LOOKS_AFTER_BLOCK;
		} else {
			note_call_activity(handoff, ACTIVITY_WAITING);
			nap(NAP_US);
		}
	}
	return NULL;
}

void watcher_start(void)
{
	static pthread_barrier_t ready;
	pthread_barrier_init(&ready, NULL, 2);
	pthread_t watcher;
	if (pthread_create(&watcher, NULL, watch, &ready))
		fail("starting the watcher");
	pthread_barrier_wait(&ready);
}
