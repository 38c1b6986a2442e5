// Shows where tasks are stuck, when the kernel's own watchdogs do not: they may be absent, and they pass
// over a task that keeps waking, whose sleep a fatal signal should end, or that spins and can be preempted.
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "executor.h"

enum { MAX_RUNNING = 32, LOOKS = 4, LOOK_US = 150000, LEAST_TICKS = 5, KTHREADD_PID = 2 };

struct task_state {
	const char *path;
	char letter;
	bool is_napping, prints_the_log;
	unsigned long kernel_ticks;
};

// In a slow guest, an idle proc's timer has always just fired, so it is runnable at every look.
static bool is_waking_from_a_nap(const char *task)
{
	char path[64], stack[128] = "";
	snprintf(path, sizeof(path), "%s/stack", task);
	read_file(path, stack, sizeof(stack));
	stack[strcspn(stack, "\n")] = 0;
	return strstr(stack, "_nanosleep+") || strstr(stack, "futex_wait_queue+") || strstr(stack, "futex_do_wait+");
}

static struct task_state state_of(const char *task)
{
	char path[64], stat[256];
	snprintf(path, sizeof(path), "%s/stat", task);
	read_file(path, stat, sizeof(stat));
	struct task_state state = {.path = task};
	const char *name_end = strrchr(stat, ')');
	int parent = 0;
	if (name_end)
		sscanf(name_end, ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lu", &state.letter, &parent, &state.kernel_ticks);
	state.prints_the_log = parent == KTHREADD_PID && strstr(stat, " (pr/");
	state.is_napping = state.letter == 'R' && is_waking_from_a_nap(task);
	return state;
}

// A loop may well wait for a lock or a grace period on its way round.
static bool is_in_kernel(struct task_state state)
{
	return state.letter == 'D' || (state.letter == 'R' && !state.is_napping);
}

// Tasks go by their numbers, since programs choose their names.
static void show_stack(const char *how, const char *task)
{
	char path[64], stack[4096];
	snprintf(path, sizeof(path), "%s/stack", task);
	if (read_file(path, stack, sizeof(stack)))
		dprintf(STDOUT_FILENO, "longtail: %s task %s:\n%s", how, strrchr(task, '/') + 1, stack);
}

// show_spinner shows the task that spends most time in the kernel, of those that no signal would wake.
static void show_spinner(struct task_state *running, size_t count)
{
	unsigned long most = LEAST_TICKS;
	const char *spinner = NULL;
	for (int look = 1; look <= LOOKS && count; look++) {
		sleep_us(LOOK_US);
		for (size_t i = 0; i < count; i++) {
			struct task_state now = state_of(running[i].path);
			if (!is_in_kernel(now))
				running[i] = now;
			if (look == LOOKS && is_in_kernel(running[i]) && now.kernel_ticks - running[i].kernel_ticks >= most) {
				most = now.kernel_ticks - running[i].kernel_ticks;
				spinner = now.path;
			}
		}
	}
	for (int look = 0; look < LOOKS && spinner; look++, sleep_us(LOOK_US / 10))
		show_stack("running", spinner);
}

void show_stuck_tasks(void)
{
	struct task_state running[MAX_RUNNING];
	size_t count = 0;
	glob_t tasks = {0};
	glob("/proc/[0-9]*/task/*", 0, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		struct task_state state = state_of(tasks.gl_pathv[i]);
		if (state.letter == 'D')
			show_stack("blocked", state.path);
		// A loop that floods the log keeps the console's thread busier than itself.
		if (is_in_kernel(state) && !state.prints_the_log && count < MAX_RUNNING && strcmp(state.path, "/proc/1/task/1"))
			running[count++] = state;
	}
	show_spinner(running, count);
	globfree(&tasks);
	dprintf(STDOUT_FILENO, "longtail: no more blocked tasks.\n");
}
