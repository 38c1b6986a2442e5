// KCOV. The guest only notes where each call's records start and end; the host reads them.
#include <fcntl.h>
#include <linux/kcov.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

enum { REMOTE_TRACE_FD = FIRST_TRACE_FD + MAX_THREADS };

static int open_kcov(uint32_t words, void **area)
{
	int fd = open("/sys/kernel/debug/kcov", O_RDWR);
	if (fd < 0)
		return -1;
	if (ioctl(fd, KCOV_INIT_TRACE, words))
		fail("sizing a KCOV buffer");
	*area = map_low(words * sizeof(uint64_t), 0, fd);
	return fd;
}

uint32_t trace_features(void)
{
	void *area;
	int fd = open_kcov(PAGE / sizeof(uint64_t), &area);
	if (fd < 0)
		return 0;
	bool comparisons = !ioctl(fd, KCOV_ENABLE, KCOV_TRACE_CMP);
	ioctl(fd, KCOV_DISABLE, 0);
	munmap(area, PAGE);
	close(fd);
	return FEATURE_COVERAGE | (comparisons ? FEATURE_COMPARISONS : 0);
}

static void trace_open(struct trace *trace, int fd, uint32_t words)
{
	trace->words = words;
	size_t size = trace->words * sizeof(uint64_t);
	void *area = NULL;
	keep_as(fd, open_kcov(trace->words, &area), "opening KCOV");
	share_pages(area, size);
	munmap((uint8_t *)area + PAGE, size - PAGE);
	trace->count = area;
}

void trace_open_all(void)
{
	for (unsigned i = 0; i < MAX_THREADS; i++)
		trace_open(&proc->threads[i].trace, FIRST_TRACE_FD + i, i ? SPARE_TRACE_WORDS : MAIN_TRACE_WORDS);
	trace_open(&proc->remote, REMOTE_TRACE_FD, REMOTE_TRACE_WORDS);
}

// trace_enable_remote claims the work for the proc's USB bus, and for whatever this task's children start.
void trace_enable_remote(bool comparisons)
{
	if (proc->remote.record_words)
		ioctl(REMOTE_TRACE_FD, KCOV_DISABLE, 0);
	_Alignas(struct kcov_remote_arg) uint8_t room[sizeof(struct kcov_remote_arg) + sizeof(uint64_t)];
	struct kcov_remote_arg *claim = (void *)room;
	*claim = (struct kcov_remote_arg){.area_size = REMOTE_TRACE_WORDS, .num_handles = 1};
	claim->trace_mode = comparisons ? KCOV_TRACE_CMP : KCOV_TRACE_PC;
	claim->common_handle = kcov_remote_handle(KCOV_SUBSYSTEM_COMMON, proc->id + 1);
	claim->handles[0] = kcov_remote_handle(KCOV_SUBSYSTEM_USB, proc->id + 1);
	bool enabled = proc->remote.count && !ioctl(REMOTE_TRACE_FD, KCOV_REMOTE_ENABLE, claim);
	proc->remote.record_words = !enabled ? 0 : comparisons ? COMPARISON_WORDS : 1;
	proc->remote_compares = comparisons;
}

// trace_suits says whether the remote trace records what a request wants. Only the supervisor can change that.
bool trace_suits(const struct slot *slot)
{
	return !(slot->flags & REQUEST_REMOTE) || proc->remote_compares == !!(slot->flags & REQUEST_COMPARISONS);
}

// trace_discard drops what the executor's own calls have added since the last program's.
void trace_discard(struct trace *trace)
{
	if (trace->record_words)
		*trace->count = (trace->position + trace->record_words - 1) / trace->record_words;
}

// trace_rewind drops the current request's records.
void trace_rewind(struct trace *trace)
{
	trace->position = trace->start;
}

static void await_host(struct trace *trace, uint32_t request)
{
	while ((int32_t)(proc->ring->consumed - request) < 0) {
		set_activity(ACTIVITY_STARVED);
		trace_discard(trace);
		sleep_us(200);
	}
	set_activity(ACTIVITY_EXECUTOR);
}

// make_room sees to it that at least an eighth of the buffer, and mostly half, lies ahead with
// nothing in it that the host has yet to read.
static void make_room(struct trace *trace)
{
	uint32_t request = proc->ring->finished;
	if (trace->position >= trace->words / 8)
		await_host(trace, trace->lap_request);
	if (trace->position >= trace->words / 4 && !trace->past_quarter) {
		trace->past_quarter = true;
		trace->quarter_request = request;
	}
	if (trace->position >= trace->words / 2) {
		await_host(trace, trace->quarter_request);
		trace->position = 0;
		trace->past_quarter = false;
		trace->lap_request = request;
	}
}

// trace_prepare readies a thread for its first call of a request.
void trace_prepare(unsigned thread, uint32_t request_flags)
{
	struct trace *trace = &proc->threads[thread].trace;
	if (!trace->count)
		return;
	make_room(trace);
	trace->start = trace->position;
	uint32_t wanted = request_flags & REQUEST_COMPARISONS ? COMPARISON_WORDS : request_flags & REQUEST_COVERAGE ? 1 : 0;
	if (wanted != trace->record_words) {
		int fd = FIRST_TRACE_FD + thread;
		if (trace->record_words)
			RAW(SYS_ioctl, fd, KCOV_DISABLE, 0);
		trace->record_words = wanted;
		trace_discard(trace);
		if (wanted && RAW(SYS_ioctl, fd, KCOV_ENABLE, wanted == 1 ? KCOV_TRACE_PC : KCOV_TRACE_CMP))
			trace->record_words = 0;
	}
	trace_discard(trace);
}

// The hub goes on from one device's leaving to the next one's arrival in one piece of work, which KCOV records as
// it was set at the start. Reading the hub's name takes the lock that this work holds.
static void await_usb_hub(void)
{
	char path[64], name[64];
	sprintf(path, "/sys/bus/usb/devices/usb%u/product", proc->id + 1);
	read_file(path, name, sizeof(name));
}

void trace_begin_remote(struct slot *slot)
{
	slot->remote_start = slot->remote_end = 0;
	if (slot->flags & REQUEST_REMOTE && proc->remote.record_words) {
		await_usb_hub();
		make_room(&proc->remote);
		trace_discard(&proc->remote);
		slot->remote_start = slot->remote_end = *proc->remote.count * proc->remote.record_words;
	}
}

void trace_end_remote(struct slot *slot)
{
	if (slot->flags & REQUEST_REMOTE && proc->remote.record_words)
		slot->remote_end = proc->remote.position = *proc->remote.count * proc->remote.record_words;
}

void trace_begin_call(unsigned thread, struct call_result *result)
{
	const struct trace *trace = &proc->threads[thread].trace;
	result->thread = thread;
	result->trace_start = trace->record_words ? *trace->count * trace->record_words : 0;
}

void trace_end_call(struct call_result *result)
{
	struct trace *trace = &proc->threads[result->thread % MAX_THREADS].trace;
	if (!trace->record_words || result->flags & CALL_TRACED)
		return;
	uint32_t records = *trace->count;
	// KCOV drops whatever finds no room, so the call gives some back for those that follow.
	if (1 + (records + 1) * trace->record_words > trace->words) {
		*trace->count = records -= (records - result->trace_start / trace->record_words) / 4;
		result->flags |= CALL_OVERFLOWED;
	}
	result->trace_end = trace->position = records * trace->record_words;
	result->flags |= CALL_TRACED;
}
