// The memory that host and guest share. internal/exec/native/protocol.go is the host's side.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

// The host writes this from protocol.go: the limits, the flags, and the layouts that it assumes.
#include "host.h"

// The guest prints this page's frame number on the console. The directory lists, for each proc,
// the frames of its ring and then those of each thread's trace and of the remote one.
struct root {
	_Atomic uint32_t heartbeat;
	_Atomic uint32_t procs_ready;
	// Set by the host, to have the stacks of blocked tasks shown on the console.
	_Atomic uint32_t stacks_wanted;
	// Set by the host: the time for which it has kept the guest from running, which no timeout counts.
	_Atomic uint32_t stolen_ms;
	// Set by the host, to have the kernel go on after a warning. Init clears it once that is so.
	_Atomic uint32_t survives_warnings;
	// Set by the host, once it has put a C reproducer in the directory's pages.
	_Atomic uint32_t reproducer_size;
	// Set by the host, to FEATURE_RACES to start KCSAN or FEATURE_LEAKS for a scan. Cleared once that is done.
	_Atomic uint32_t detectors_wanted;
	uint32_t features;
	uint32_t directory[DIRECTORY_PAGES];
};

struct call_result {
	_Atomic uint8_t flags;
	uint8_t thread;
	// With CALL_REJECTED, this is from the kernel's answer, and the call itself has succeeded.
	uint16_t error;
	// The call's part of that thread's trace, in words.
	uint32_t trace_start, trace_end;
	// What it has returned. In halves, it needs no padding.
	uint32_t returned[2];
};

struct slot {
	// From the host. A glob's answer replaces its pattern in the data, and sets size.
	uint32_t flags, offset, size, footprint, timeout_ms, loops, sandbox, devices, mounts;
	// A bit for each call that sends a netlink message, and for each of those whose reply the program may read.
	uint64_t netlink_sends, netlink_reads;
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
	// What the proc is doing.
	_Atomic uint32_t activity, unused;
	struct slot slots[SLOTS];
	_Alignas(PAGE) uint8_t data[DATA_BYTES];
};

_Static_assert(HOST_LAYOUTS_AGREE, "a struct differs from the host's");
