// The memory that host and guest share. internal/exec/native/protocol.go is the host's side.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
	PAGE = 4096,
	MAX_PROCS = 16,
	MAX_THREADS = 8,
	MAX_CALLS = 64,
	MAX_ARGS = 9,
	FIRST_PSEUDO_CALL = 0xf000,
	SLOTS = 32,
	DATA_BYTES = 4 << 20,
	// The first thread runs nearly every call; the others only those after a blocked one.
	MAIN_TRACE_WORDS = 512 << 10,
	SPARE_TRACE_WORDS = 64 << 10,
	REMOTE_TRACE_WORDS = 256 << 10,
	DIRECTORY_PAGES = 64,
	REPRODUCER_BYTES = 8 << 20,
};

enum feature { FEATURE_COVERAGE = 1, FEATURE_COMPARISONS = 2, FEATURE_FAULTS = 4 };

// What the guest's CPU is doing. The host samples it to say where the time goes.
enum activity { ACTIVITY_EXECUTOR, ACTIVITY_CALL, ACTIVITY_WAITING, ACTIVITY_STARVED };

// The guest prints this page's frame number on the console. The directory lists, for each proc,
// the frames of its ring and then those of each thread's trace and of the remote one.
struct root {
	_Atomic uint32_t heartbeat;
	_Atomic uint32_t activity;
	_Atomic uint32_t procs_ready;
	// Set by the host, to have the stacks of blocked tasks shown on the console.
	_Atomic uint32_t stacks_wanted;
	// Set by the host: the time for which it has kept the guest from running, which no timeout counts.
	_Atomic uint32_t stolen_ms;
	// Set by the host, to have the kernel go on after a warning. Init clears it once that is so.
	_Atomic uint32_t survives_warnings;
	// Set by the host, once it has put a C reproducer in the directory's pages.
	_Atomic uint32_t reproducer_size;
	uint32_t features;
	uint32_t directory[DIRECTORY_PAGES];
};

enum request_flag {
	REQUEST_COVERAGE = 1,
	REQUEST_COMPARISONS = 2,
	REQUEST_FRESH = 4,
	REQUEST_GLOB = 8,
	REQUEST_PAGES = 16,
	REQUEST_TOLERANT = 32,
	REQUEST_REMOTE = 64,
	// The program reads the tap, so what earlier ones have sent there must go.
	REQUEST_TAP = 128,
};

enum sandbox { SANDBOX_NONE, SANDBOX_SETUID, SANDBOX_NAMESPACE };

enum status { STATUS_DONE, STATUS_DIED, STATUS_TIMED_OUT };

enum call_flag { CALL_STARTED = 1, CALL_FINISHED = 2, CALL_BLOCKED = 4, CALL_FAULTED = 8, CALL_TRACED = 16, CALL_OVERFLOWED = 32 };

struct call_result {
	_Atomic uint8_t flags;
	uint8_t thread;
	uint16_t error;
	// The call's part of that thread's trace, in words.
	uint32_t trace_start, trace_end;
};

struct slot {
	// From the host. A glob's answer replaces its pattern in the data, and sets size.
	uint32_t flags, offset, size, footprint, timeout_ms, loops, sandbox, devices, mounts;
	// From the guest.
	uint32_t status, elapsed_us, calls, remote_start, remote_end;
	struct call_result results[MAX_CALLS];
	// The trace of closing and unmapping what the program has left.
	struct call_result release;
};

// Request n lies in slot n % SLOTS. The counters only rise, and wrap.
struct ring {
	_Atomic uint32_t submitted, consumed;
	_Atomic uint32_t started, finished;
	struct slot slots[SLOTS];
	_Alignas(PAGE) uint8_t data[DATA_BYTES];
};

// The host passes the sizes that it assumes to the compiler.
_Static_assert(sizeof(struct root) == HOST_ROOT_SIZE, "struct root differs from the host's");
_Static_assert(sizeof(struct slot) == HOST_SLOT_SIZE, "struct slot differs from the host's");
_Static_assert(sizeof(struct ring) == HOST_RING_SIZE, "struct ring differs from the host's");
