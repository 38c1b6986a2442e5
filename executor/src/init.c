// The guest's first process: prepares the machine, starts the procs and beats the heart.
#include <fcntl.h>
#include <linux/random.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

struct failure *failure;
struct root *root;
struct proc *proc;

static pid_t supervisors[MAX_PROCS];

enum { HEARTBEAT_US = 250000 };

// Fuzzing wrecks a machine. Only a guest that longtail boots has this process as its first, the
// marker in its root, and the variable, which the kernel passes on from its command line.
static int procs_wanted(void)
{
	const char *procs = getenv("LONGTAIL_PROCS");
	if (getpid() != 1 || !procs || access("/longtail-guest", F_OK))
		give_up("it runs only as init of a guest that longtail has started", NULL);
	return atoi(procs);
}

static bool mount_at(const char *path, const char *type)
{
	mkdir(path, 0755);
	return !mount(type, path, type, 0, NULL);
}

// A guest has no source of entropy, and getrandom would spin for seconds to make some.
static void seed_random_pool(void)
{
	int entropy_bits = 256, fd = open("/dev/urandom", O_RDWR);
	ioctl(fd, RNDADDTOENTCNT, &entropy_bits);
	close(fd);
}

static void prepare_machine(void)
{
	// The initramfs has a console of its own, which unmounting /dev would uncover.
	remove_console_devices();
	if (!mount_at("/dev", "devtmpfs"))
		fail("mounting /dev, which needs CONFIG_DEVTMPFS");
	if (!mount_at("/proc", "proc"))
		fail("mounting /proc, which needs CONFIG_PROC_FS");
	mount_at("/sys", "sysfs");
	mount_at("/sys/kernel/debug", "debugfs");
	mount_at("/dev/pts", "devpts");
	mount_at("/sys/fs/fuse/connections", "fusectl");
	// As distributions have them.
	chmod("/dev/fuse", 0666);
	chmod("/dev/net/tun", 0666);
	mkdir("/work", 0755);
	mkdir("/queues", 0755);

	// A kernel that lacks one of these also lacks what it would control.
	static const char *const settings[][2] = {
	    // There is no modprobe, and trying to start it takes milliseconds.
	    {"/proc/sys/kernel/modprobe", "\n"},
	    {"/proc/sys/vm/oom_dump_tasks", "0"},
	    {"/proc/sys/debug/exception-trace", "0"},
	    {"/proc/sys/kernel/seccomp/actions_logged", "\n"},
	};
	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++)
		write_file(settings[i][0], settings[i][1]);
}

static void start_proc(unsigned id, int private_fd)
{
	proc = map_shared(sizeof(*proc));
	proc->id = id;
	proc->ring = map_pinned(sizeof(*proc->ring));
	share_pages(proc->ring, sizeof(*proc->ring));
	if (root->features & FEATURE_COVERAGE)
		trace_open_all();

	long pid = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
	if (pid < 0)
		fail("starting a proc, which needs CONFIG_PID_NS");
	if (pid == 0) {
		close(private_fd);
		supervise();
	}
	supervisors[id] = pid;
	// Later procs must not inherit these, or each of their forks would copy them.
	madvise(proc->ring, sizeof(*proc->ring), MADV_DONTFORK);
	for (unsigned thread = 0; thread < MAX_THREADS && proc->threads[thread].trace.count; thread++)
		munmap((void *)proc->threads[thread].trace.count, PAGE);
	munmap((void *)proc->remote.count, PAGE);
	munmap(proc, sizeof(*proc));
}

static _Noreturn void beat(unsigned procs, int panic_on_warn)
{
	pid_t helper = 0;
	for (bool announced = false;; sleep_us(announced ? HEARTBEAT_US : HEARTBEAT_US / 10)) {
		int status;
		pid_t ended = waitpid(-1, &status, WNOHANG);
		bool died = false;
		for (unsigned id = 0; id < procs && id < MAX_PROCS; id++)
			died |= ended == supervisors[id];
		if (!helper || ended == helper)
			helper = serve_detectors();
		if (failure->written)
			give_up(failure->text, NULL);
		if (died)
			give_up("a supervisor has died", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
		root->heartbeat++;
		if (root->survives_warnings) {
			dprintf(panic_on_warn, "0");
			root->survives_warnings = 0;
		}
		if (atomic_exchange(&root->stacks_wanted, 0))
			show_stuck_tasks();
		// The host takes its snapshot at this line, so no copy of the guest has to set its procs up.
		if (!announced && root->procs_ready == procs)
			announced = dprintf(STDOUT_FILENO, "longtail: executor ready at frame %u.\n", frame_of(root)) > 0;
	}
}

int main(void)
{
	int procs = procs_wanted();
	int stock_executor = open("/syz-executor", O_RDONLY | O_CLOEXEC);
	if (stock_executor >= 0)
		stock_switch_root(stock_executor);
	prepare_machine();
	seed_random_pool();
	load_modules();
	watchdogs_start();
	if (getenv("LONGTAIL_SHELL")) {
		link_devices();
		shell_run(getenv("LONGTAIL_SHELL"));
	}
	uint32_t detectors = detector_features();
	// The lock comes between it and the programs.
	int panic_on_warn = open("/proc/sys/kernel/panic_on_warn", O_WRONLY | O_CLOEXEC);
	lock_machine(stock_executor >= 0);
	link_devices();
	if (!procs && stock_executor < 0)
		reproducer_await(detectors);
	allow_faults();
	if (stock_executor >= 0)
		stock_run();
	mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL);
	lock_debugfs();
	// The OOM killer is to take programs. Supervisors inherit this, and fork servers give it up.
	write_file("/proc/self/oom_score_adj", "-1000");
	failure = map_shared(sizeof(*failure));
	settings_share();
	cgroups_share();
	root = map_pinned(PAGE);
	root->features = trace_features() | detectors;
	if (!access("/proc/self/fail-nth", W_OK))
		root->features |= FEATURE_FAULTS;
	measure_waking();
	calm_scheduler();
	share_begin();
	for (int id = 0; id < procs && id < MAX_PROCS; id++)
		start_proc(id, panic_on_warn);
	beat(procs, panic_on_warn);
}
