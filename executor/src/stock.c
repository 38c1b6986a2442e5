// Runs syzkaller's own executor from the initramfs, talking to the host over a virtio serial port.
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

// Its sandboxes call pivot_root, which cannot leave the initramfs.
void stock_switch_root(int executor)
{
	mkdir("/new", 0755);
	if (mount("root", "/new", "tmpfs", 0, "mode=0777") || chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
		fail("making a root file system, which needs CONFIG_TMPFS");
	int copy = open("/syz-executor", O_WRONLY | O_CREAT, 0755);
	while (sendfile(copy, executor, NULL, 1 << 30) > 0)
		;
	close(copy);
}

static int open_port(void)
{
	// The driver learns of its ports some time after it has started.
	for (int tries = 0; tries < 100; tries++) {
		glob_t ports;
		if (!glob("/dev/vport*p1", 0, NULL, &ports))
			return open(ports.gl_pathv[0], O_RDWR);
		sleep_us(50000);
	}
	errno = ENODEV;
	return -1;
}

void stock_run(void)
{
	mkdir("/tmp", 0777);
	mount("securityfs", "/sys/kernel/security", "securityfs", 0, NULL);
	int port = open_port();
	if (port < 0)
		fail("opening the host's port, which needs CONFIG_VIRTIO_PCI and CONFIG_VIRTIO_CONSOLE");
	pid_t runner = fork();
	if (runner == 0) {
		dup2(port, STDIN_FILENO);
		close(port);
		execl("/syz-executor", "/syz-executor", "runner", "0", "stdin", "0", NULL);
		fail("starting syz-executor, which must be statically linked");
	}
	close(port);
	for (pid_t ended = 0; ended != runner && ended >= 0;)
		ended = wait(NULL);
	errno = ECHILD;
	fail("syz-executor has exited");
}
