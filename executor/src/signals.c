// Lets the worker survive the signals that programs send, and the memory that they unmap.
#include <signal.h>
#include <sys/syscall.h>

#include "executor.h"

static struct {
	volatile bool armed;
	// The compiler's own setjmp needs no thread-local storage, which these threads lack.
	void *landing[5];
} guards[MAX_THREADS];

static void on_signal(int signal, siginfo_t *info, void *context)
{
	(void)context;
	bool is_fault = (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE) && info->si_code > 0;
	if (!is_fault)
		return;
	long tid = RAW(SYS_gettid, 0);
	for (unsigned i = 0; i < MAX_THREADS; i++)
		if (guards[i].armed && proc->threads[i].tid == tid)
			__builtin_longjmp(guards[i].landing, 1);
	RAW(SYS_exit_group, 1);
	// A seccomp filter can refuse even that. A fault inside its own handler is fatal.
	__builtin_trap();
}

// signals_catch sets the handlers that workers inherit. The supervisor itself blocks all signals.
void signals_catch(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	// No SA_RESTART: a signal is how a blocked call is ended.
	for (int signal = 1; signal < NSIG; signal++) {
		int flags = SA_SIGINFO | (signal == SIGSEGV || signal == SIGBUS ? SA_NODEFER : 0);
		sigaction(signal, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = flags}, NULL);
	}
}

// guarded runs an access to the program's memory, and returns false if it faults.
bool guarded(unsigned thread, void (*access)(void *), void *context)
{
	if (__builtin_setjmp(guards[thread].landing)) {
		guards[thread].armed = false;
		return false;
	}
	guards[thread].armed = true;
	access(context);
	guards[thread].armed = false;
	return true;
}
