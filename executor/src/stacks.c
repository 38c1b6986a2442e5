// Shows where tasks are blocked, when the kernel's own watchdog does not: it may be absent, and it
// passes over a task that keeps waking, or whose sleep a fatal signal should end.
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "executor.h"

static bool is_blocked(const char *task)
{
	char path[64], stat[128];
	snprintf(path, sizeof(path), "%s/stat", task);
	read_file(path, stat, sizeof(stat));
	const char *name_end = strrchr(stat, ')');
	return name_end && !strncmp(name_end, ") D", 3);
}

// Tasks go by their numbers, since programs choose their names.
void show_blocked_tasks(void)
{
	glob_t tasks = {0};
	glob("/proc/[0-9]*/task/*", 0, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		char path[64], stack[4096];
		snprintf(path, sizeof(path), "%s/stack", tasks.gl_pathv[i]);
		if (is_blocked(tasks.gl_pathv[i]) && read_file(path, stack, sizeof(stack)))
			dprintf(STDOUT_FILENO, "longtail: blocked task %s:\n%s", strrchr(tasks.gl_pathv[i], '/') + 1, stack);
	}
	globfree(&tasks);
	dprintf(STDOUT_FILENO, "longtail: no more blocked tasks.\n");
}
