// What a C reproducer needs beside the helpers in src. Each takes only the definitions that it uses,
// and those here come first.
#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MEMORY(offset) (DATA_AREA + (offset))

#define AT(offset) ((uintptr_t)MEMORY(offset))

#define FIELD(bits, offset) (*(volatile uint##bits##_t *)MEMORY(offset))

#define CALL(...) or_minus_one(RAW(__VA_ARGS__))

#define CLONE(number, ...) or_minus_one(raw_clone(number, (const uint64_t[6]){__VA_ARGS__}))

#define PSEUDO(name, ...) or_minus_one(run_guarded(name, (const uint64_t[9]){__VA_ARGS__}))

static long raw_syscall(long number, const uint64_t args[6])
{
	long result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	return result == -1 ? -errno : result;
}

static void fail(const char *what)
{
	perror(what);
	_exit(1);
}

static long or_minus_one(long result)
{
	return result < 0 && result > -4096 ? -1 : result;
}

static unsigned proc_id(void)
{
	return 0;
}

static __thread long outcome;

static __thread long fault_fd;

static __thread sigjmp_buf *landing;

// The program changes its own mappings, so a store may fault.
#define GUARDED(...)                        \
	do {                                \
		sigjmp_buf here;            \
		landing = &here;            \
		if (!sigsetjmp(here, 1))    \
			__VA_ARGS__;        \
		landing = NULL;             \
	} while (0)

static long run_guarded(long (*pseudo)(const uint64_t *), const uint64_t *args)
{
	volatile long result = -EFAULT;
	GUARDED(result = pseudo(args));
	return result;
}

static void on_fault(int number)
{
	if (landing)
		siglongjmp(*landing, number);
	_exit(1);
}

static void catch_faults(void)
{
	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
}

static void on_other_signal(int number)
{
	(void)number;
}

static void survive_signals(void)
{
	for (int number = 1; number < NSIG; number++)
		if (number != SIGSEGV && number != SIGBUS)
			sigaction(number, &(struct sigaction){.sa_handler = on_other_signal}, NULL);
}

static void enter_new_directory(void)
{
	char name[] = "reproducer.XXXXXX";
	if (!mkdtemp(name) || chdir(name))
		_exit(1);
}

static bool enter_new(int kind, const char *name)
{
	(void)name;
	return !unshare(kind);
}

static void drop_privileges(void)
{
	deny_capabilities();
}

// From here on, the program has no privilege.
static void become_nobody(void)
{
	enter_new_directory();
	chmod(".", 0777);
	RAW(SYS_setgroups, 0);
	become(NOBODY);
}

static void enter_user_namespace(void)
{
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS))
		fail("making a user namespace");
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", "0 65534 1");
	write_file("/proc/self/gid_map", "0 65534 1");
}

static void *thread_body(void *step)
{
	((void (*)(void))step)();
	return NULL;
}

// in_thread goes on when the step ends, or after so many milliseconds.
static void in_thread(void (*step)(void), long patience_ms)
{
	pthread_t thread;
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	long nanoseconds = deadline.tv_nsec + patience_ms * 1000000;
	deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
	if (!pthread_create(&thread, NULL, thread_body, step) && patience_ms)
		pthread_timedjoin_np(thread, NULL, &deadline);
}

// in_process runs a program in a child, for at most five seconds.
static void in_process(void (*body)(void))
{
	pid_t child = fork();
	if (child == 0) {
		body();
		_exit(0);
	}
	for (int ms = 0; child > 0 && !waitpid(child, NULL, WNOHANG); ms++) {
		if (ms == 5000 && !kill(child, SIGKILL))
			abort_fuse_connections();
		usleep(1000);
	}
}
