// The rings of io_uring. Each call but the first takes the addresses that the first stores: of the
// ring's parameters, of the rings and of the submissions.
#include <errno.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/mman.h>

#include "pseudo.h"

// Flags that are newer than the headers of some distributions.
enum { URING_WIDE_SUBMISSIONS = 1 << 10, URING_WIDE_COMPLETIONS = 1 << 11, URING_NO_INDEX_ARRAY = 1 << 16 };

static size_t submission_size(const struct io_uring_params *params)
{
	return params->flags & URING_WIDE_SUBMISSIONS ? 128 : 64;
}

static size_t completion_size(const struct io_uring_params *params)
{
	return params->flags & URING_WIDE_COMPLETIONS ? 32 : 16;
}

_Atomic uint32_t *ring_word(uint64_t rings, uint32_t offset)
{
	return POINTER(rings + offset);
}

const struct io_uring_cqe *completion_at(const struct io_uring_params *params, uint64_t rings, uint32_t index)
{
	return POINTER(rings + params->cq_off.cqes + index * completion_size(params));
}

static long map_ring(long fd, uint64_t which, size_t size)
{
	return RAW(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, which);
}

// syz_io_uring_setup(entries, parameters, and where to store the three addresses)
long syz_io_uring_setup(const uint64_t *args)
{
	const struct io_uring_params *params = POINTER(args[1]);
	long fd = RAW(SYS_io_uring_setup, args[0], args[1]);
	if (fd < 0)
		return fd;
	size_t indexes_end = params->sq_off.array + params->sq_entries * sizeof(uint32_t);
	size_t completions_end = params->cq_off.cqes + params->cq_entries * completion_size(params);
	long rings = map_ring(fd, IORING_OFF_SQ_RING, indexes_end > completions_end ? indexes_end : completions_end);
	for (uint32_t i = 0; rings > 0 && !(params->flags & URING_NO_INDEX_ARRAY) && i < params->sq_entries; i++)
		ring_word(rings, params->sq_off.array)[i] = i;
	long addresses[] = {args[1], rings, map_ring(fd, IORING_OFF_SQES, params->sq_entries * submission_size(params))};
	for (int i = 0; i < 3; i++)
		memcpy(POINTER(args[2 + i]), &addresses[i], sizeof(long));
	return fd;
}

// syz_io_uring_submit(parameters, rings, submissions, submission) only queues it, for io_uring_enter.
long syz_io_uring_submit(const uint64_t *args)
{
	const struct io_uring_params *params = POINTER(args[0]);
	_Atomic uint32_t *tail = ring_word(args[1], params->sq_off.tail);
	uint32_t index = *tail & *ring_word(args[1], params->sq_off.ring_mask);
	memcpy(POINTER(args[2] + index * submission_size(params)), POINTER(args[3]), submission_size(params));
	++*tail;
	return 0;
}

// syz_io_uring_complete(parameters, rings) takes a completion, and returns its result.
long syz_io_uring_complete(const uint64_t *args)
{
	const struct io_uring_params *params = POINTER(args[0]);
	_Atomic uint32_t *head = ring_word(args[1], params->cq_off.head);
	if (*head == *ring_word(args[1], params->cq_off.tail))
		return -EAGAIN;
	uint32_t index = *head & *ring_word(args[1], params->cq_off.ring_mask);
	long result = completion_at(params, args[1], index)->res;
	++*head;
	return result;
}

// syz_io_uring_modify_offsets(parameters, rings, field, value) sets the word of the rings that a
// field of the parameters locates.
long syz_io_uring_modify_offsets(const uint64_t *args)
{
	*ring_word(args[1], *ring_word(args[0], args[2])) = args[3];
	return 0;
}
