// The parent of workers. They share its address space, so a new one costs no copy of page tables
// and no page faults: under emulation, a fifth of a fork.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

// Bounds whatever builds up unnoticed, such as mappings outside the data area.
enum { WORKERS_PER_SERVER = 200 };

void run_fork_server(void)
{
	// Kernel reports show this name, which says whose program was running.
	char name[] = "longtail.00";
	name[sizeof(name) - 3] += proc->id / 10;
	name[sizeof(name) - 2] += proc->id % 10;
	prctl(PR_SET_NAME, name);
	write_file("/proc/self/oom_score_adj", "0");
	sandbox_confine_worker();
	bool clean = map_data_area();
	for (int workers = 0; clean && workers < WORKERS_PER_SERVER; workers++) {
		int status;
		pid_t worker = start_worker();
		if (worker < 0 || waitpid(worker, &status, WUNTRACED) < 0 || !WIFEXITED(status))
			break;
		if (!request_is_open()) {
			clean = proc->dirty < DIRTY_PROCESS;
			continue;
		}
		end_open_traces();
		if ((clean = proc->ran && reset_fork_server()))
			finish_request(STATUS_DONE);
	}
	_exit(0);
}
