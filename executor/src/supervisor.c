// The first process of a proc's PID namespace. It ends programs that overrun, and cleans up
// whatever a worker and its nursery cannot.
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

enum { LONG_REQUEST_US = 100000 };

bool request_is_open(void)
{
	return proc->ring->started != proc->ring->finished;
}

void end_open_traces(void)
{
	struct slot *slot = current_slot();
	for (uint32_t i = 0; request_is_open() && i < slot->calls && i < MAX_CALLS; i++)
		if (slot->results[i].flags & CALL_STARTED)
			trace_end_call(&slot->results[i]);
	if (request_is_open() && !proc->ran)
		trace_end_remote(slot);
}

// finish_request hands the result to the host. Its time includes the preparing and the cleaning up.
void finish_request(enum status status)
{
	struct slot *slot = current_slot();
	slot->status = status;
	slot->elapsed_us = now_us() - proc->seen_us;
	proc->seen_us = 0;
	proc->ring->finished++;
}

static enum status await_nursery(pid_t nursery)
{
	const struct timespec interval = {0, LONG_REQUEST_US * 1000};
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		sigtimedwait(&child, NULL, &interval);
		// Orphans come here too.
		for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG | WUNTRACED | __WALL));)
			if (ended == nursery || ended < 0)
				return proc->ran ? STATUS_DONE : STATUS_DIED;
		// The time is read first: a request that starts meanwhile then looks young, not old.
		int64_t now = run_time_us();
		if (request_is_open() && now - proc->began_us > current_slot()->timeout_ms * 1000LL)
			return STATUS_TIMED_OUT;
		if (request_is_open() && now - proc->began_us > LONG_REQUEST_US)
			watcher_hurry();
	}
}

static pid_t start_nursery(void)
{
	proc->residue = 0;
	long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid == 0)
		nurse();
	if (pid < 0)
		fail("forking a nursery");
	return pid;
}

void supervise(void)
{
	sandbox_enter();
	trace_enable_remote(false);
	signals_catch();
	watcher_start();
	sandbox_renew(RESIDUE_MOUNTS | RESIDUE_NETWORK);
	root->procs_ready++;
	for (;;) {
		enum status status = await_nursery(start_nursery());
		set_activity(ACTIVITY_EXECUTOR);
		proc->baton = 0;
		end_open_traces();
		proc->ran = true;
		kill(-1, SIGKILL);
		while (waitpid(-1, NULL, __WALL) > 0)
			;
		// A call that never returned may have made files, and the directory itself may be changed.
		proc->residue |= RESIDUE_FILES;
		if (request_is_open())
			network_settle(current_slot()->flags);
		sandbox_renew(proc->residue);
		if (request_is_open())
			finish_request(status);
		if (proc->ring->submitted != proc->ring->finished) {
			proc->seen_us = proc->seen_us ?: now_us();
			sandbox_suit(current_slot());
		}
	}
}
