// Runs the scripts that the host has put in the initramfs: a module's set-up, and a user's shell.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "executor.h"

// run_script returns a status as a shell gives it. With a terminal of -1, the script has the console.
static int run_script(const char *path, int terminal)
{
	pid_t child = fork();
	if (child == 0) {
		setsid();
		for (int fd = 0; terminal >= 0 && fd <= STDERR_FILENO; fd++)
			dup2(terminal, fd);
		if (terminal >= 0)
			ioctl(terminal, TIOCSCTTY, 0);
		setenv("PATH", "/bin", 1);
		execl("/bin/busybox", "sh", path, NULL);
		_exit(127);
	}
	// Orphans come here too.
	int status = 0;
	for (pid_t ended = 0; ended != child && ended >= 0;)
		ended = wait(&status);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void run_setup(void)
{
	if (!access("/longtail-setup", F_OK) && run_script("/longtail-setup", -1))
		give_up("the script of --setup has failed", NULL);
}

void shell_run(const char *device)
{
	write_file("/proc/sys/kernel/printk", "8");
	int terminal = -1;
	// A virtio console appears some time after its driver has started.
	for (int tries = 0; terminal < 0 && tries < 100; tries++, sleep_us(50000))
		terminal = open(device, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (terminal < 0)
		fail("opening the shell's terminal, which needs a second serial port or CONFIG_VIRTIO_CONSOLE");
	// The host's first byte lets the script start, once a debugger has had its chance.
	struct termios usual, raw;
	tcgetattr(terminal, &usual);
	raw = usual;
	cfmakeraw(&raw);
	tcsetattr(terminal, TCSANOW, &raw);
	dprintf(STDOUT_FILENO, "longtail: the shell is ready.\n");
	char kind = 0;
	if (read(terminal, &kind, 1) == 1 && kind == 'i')
		tcsetattr(terminal, TCSANOW, &usual);
	watch_for_races();
	int status = run_script("/longtail-shell", terminal);
	// The end of its session has hung this descriptor up, and closing it waits for the output to be sent.
	close(terminal);
	sync();
	dprintf(STDOUT_FILENO, "longtail: the shell has ended with status %d.\n", status);
	for (;;)
		pause();
}
