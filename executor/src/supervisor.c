// The first process of a proc's PID namespace. It ends programs that overrun, and cleans up
// whatever a worker and its fork server cannot.
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

enum { LONG_REQUEST_US = 100000 };

static enum status await_fork_server(pid_t server)
{
	const struct timespec interval = {0, LONG_REQUEST_US * 1000};
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		sigtimedwait(&child, NULL, &interval);
		// Orphans come here too.
		for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG | WUNTRACED | __WALL));)
			if (ended == server || ended < 0)
				return proc->ran ? STATUS_DONE : STATUS_DIED;
		// The time is read first: a request that starts meanwhile then looks young, not old.
		int64_t now = run_time_us();
		if (request_is_open() && now - proc->began_us > current_slot()->timeout_ms * 1000LL)
			return STATUS_TIMED_OUT;
		if (request_is_open() && now - proc->began_us > LONG_REQUEST_US)
			watcher_hurry();
	}
}

static pid_t start_fork_server(void)
{
	proc->dirty = 0;
	long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid == 0)
		run_fork_server();
	if (pid < 0)
		fail("forking a fork server");
	return pid;
}

void supervise(void)
{
	sandbox_enter();
	trace_enable_remote(false);
	signals_catch();
	watcher_start();
	sandbox_renew(DIRTY_MOUNTS | DIRTY_NETWORK);
	root->procs_ready++;
	for (;;) {
		enum status status = await_fork_server(start_fork_server());
		set_activity(ACTIVITY_EXECUTOR);
		proc->handoff = 0;
		end_open_traces();
		proc->ran = true;
		kill(-1, SIGKILL);
		while (waitpid(-1, NULL, __WALL) > 0)
			;
		// A call that never returned may have made files, and the directory itself may be changed.
		proc->dirty |= DIRTY_FILES;
		if (request_is_open())
			network_settle(current_slot()->flags);
		sandbox_renew(proc->dirty);
		if (request_is_open())
			finish_request(status);
		if (proc->ring->submitted != proc->ring->finished) {
			proc->seen_us = proc->seen_us ?: now_us();
			sandbox_suit(current_slot());
		}
	}
}
