// Runs a C reproducer as a user would: on a machine with nothing set up for it.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

// One that repeats, or blocks, is killed after the first of these. It then has the second to die in.
enum { RUNNING_SECONDS = 12, DYING_SECONDS = 10 };

static bool all_end_within(unsigned seconds)
{
	for (uint64_t end = now_us() + seconds * 1000000ULL; now_us() < end;) {
		pid_t ended = waitpid(-1, NULL, WNOHANG | __WALL);
		if (ended < 0)
			return true;
		if (!ended)
			sleep_us(50000);
	}
	return false;
}

// The host takes its snapshot while this waits, so that one boot serves every reproducer.
static void receive_reproducer(void)
{
	root = map_pinned(PAGE);
	share_begin();
	const uint8_t *program = map_pinned(REPRODUCER_BYTES);
	share_pages(program, REPRODUCER_BYTES);
	dprintf(STDOUT_FILENO, "longtail: executor ready at frame %u.\n", frame_of(root));
	while (!root->reproducer_size)
		sleep_us(10000);
	close_pins();
	int fd = open("/reproducer", O_WRONLY | O_CREAT, 0755);
	if (write(fd, program, root->reproducer_size) != root->reproducer_size)
		fail("saving the reproducer");
	close(fd);
}

// See observer/observer.c.
static void show_observed_calls(void)
{
	enum { MAX_NOTES = 1024, LINE_BYTES = 128 };
	char line[LINE_BYTES];
	int fd = open("/longtail-calls", O_RDONLY);
	for (int i = 0; i < MAX_NOTES && read(fd, line, sizeof(line)) == sizeof(line) && *line; i++)
		dprintf(STDOUT_FILENO, "longtail: call %.*s\n", (int)strcspn(line, "\n"), line);
}

void reproducer_await(uint32_t detectors)
{
	receive_reproducer();
	mount("work", "/work", "tmpfs", 0, NULL);
	mkdir("/tmp", 0777);
	dprintf(STDOUT_FILENO, "longtail: the reproducer starts.\n");
	watch_for_races();
	if (fork() == 0) {
		setsid();
		// What it writes must not pass for the kernel's words.
		int null = open("/dev/null", O_RDWR | O_CLOEXEC);
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			dup2(null, fd);
		if (!chdir("/work"))
			execl("/reproducer", "reproducer", NULL);
		_exit(1);
	}
	if (!all_end_within(RUNNING_SECONDS)) {
		kill(-1, SIGKILL);
		abort_fuse_connections();
	}
	if (!all_end_within(DYING_SECONDS))
		show_stuck_tasks();
	while (waitpid(-1, NULL, __WALL) > 0)
		;
	show_observed_calls();
	if (detectors & FEATURE_LEAKS) {
		dprintf(STDOUT_FILENO, "longtail: scanning for leaks.\n");
		show_leaks();
	}
	dprintf(STDOUT_FILENO, "longtail: the reproducer has ended.\n");
	for (;;)
		pause();
}
