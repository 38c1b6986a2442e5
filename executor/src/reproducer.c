// Runs a C reproducer as a user would: on a machine with nothing set up for it.
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

void reproducer_run(void)
{
	mount("work", "/work", "tmpfs", 0, NULL);
	dprintf(STDOUT_FILENO, "longtail: the reproducer starts.\n");
	pid_t child = fork();
	if (child == 0) {
		setsid();
		if (!chdir("/work"))
			execl("/reproducer", "reproducer", NULL);
		fail("starting the reproducer");
	}
	waitpid(child, NULL, 0);
	dprintf(STDOUT_FILENO, "longtail: the reproducer has ended.\n");
	for (;;)
		pause();
}
