// KCOV. The guest only notes where each call's records start and end; the host reads them.
#include <fcntl.h>
#include <linux/kcov.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

enum { COMPARISON_WORDS = 4 };

static int open_kcov(uint32_t words, void **area)
{
	int fd = open("/sys/kernel/debug/kcov", O_RDWR);
	if (fd < 0)
		return -1;
	if (ioctl(fd, KCOV_INIT_TRACE, words))
		fail("sizing a KCOV buffer");
	*area = mmap(NULL, words * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_32BIT, fd, 0);
	if (*area == MAP_FAILED)
		fail("mapping a KCOV buffer");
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

void trace_open(unsigned thread)
{
	struct trace *trace = &proc->threads[thread].trace;
	trace->words = thread ? SPARE_TRACE_WORDS : MAIN_TRACE_WORDS;
	size_t size = trace->words * sizeof(uint64_t);
	void *area = NULL;
	keep_as(FIRST_TRACE_FD + thread, open_kcov(trace->words, &area), "opening KCOV");
	share_pages(area, size);
	munmap((uint8_t *)area + PAGE, size - PAGE);
	trace->count = area;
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

void trace_begin_call(unsigned thread, struct call_result *result)
{
	const struct trace *trace = &proc->threads[thread].trace;
	result->thread = thread;
	result->trace_start = trace->record_words ? *trace->count * trace->record_words : 0;
}

void trace_end_call(struct call_result *result)
{
	struct trace *trace = &proc->threads[result->thread % MAX_THREADS].trace;
	if (trace->record_words && !(result->flags & CALL_TRACED)) {
		result->trace_end = trace->position = *trace->count * trace->record_words;
		result->flags |= CALL_TRACED;
	}
}
