// A worker's threads, as it and the watcher see them.
#include <signal.h>
#include <sys/syscall.h>

#include "executor.h"

struct thread *parked_thread(void)
{
	for (unsigned i = 0; i < MAX_THREADS; i++)
		if (proc->threads[i].state == THREAD_PARKED)
			return &proc->threads[i];
	return NULL;
}

void wake_thread(struct thread *thread)
{
	thread->state = THREAD_BUSY;
	futex_wake(&thread->state);
}

void interrupt_thread(const struct thread *thread)
{
	RAW(SYS_tkill, thread->tid, SIGURG);
}
