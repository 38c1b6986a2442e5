// Block devices that the program serves, by commands on io_uring. See Documentation/block/ublk.rst.
// The layouts are those of linux/ublk_cmd.h, which is newer than the headers of some distributions.
#include <errno.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "pseudo.h"

struct ublk_device {
	uint16_t queue_count, depth;
	uint32_t state, max_bytes, id;
	uint64_t server, flags;
};

// A submission of 128 bytes. It holds a command for the control device, or one for a queue.
struct ublk_submission {
	uint32_t opcode, fd, command, unused[5];
	uint64_t user_data, more_unused;
	union {
		struct {
			uint32_t id, queue_and_size;
			struct ublk_device *device;
		};
		struct {
			uint16_t queue, tag;
			int32_t result;
			uint64_t buffer;
		};
		uint8_t room[80];
	};
};

struct ublk_request {
	uint32_t operation, sectors;
	uint64_t start, buffer;
};

// The descriptions give the program room for these.
struct ublk_queue {
	uint32_t id, device_fd;
	struct io_uring_params params;
	uint64_t ring_fd, rings, submissions;
	const struct ublk_request *requests;
};

enum { UBLK_MAX_DEPTH = 4096 };

// syz_ublk_setup_io_uring is syz_io_uring_setup with the wide entries that ublk needs.
long syz_ublk_setup_io_uring(const uint64_t *args)
{
	((struct io_uring_params *)POINTER(args[1]))->flags |= 1 << 10 | 1 << 11;
	return syz_io_uring_setup(args);
}

static long ublk_open_ring(struct ublk_queue *queue, uint32_t entries)
{
	uint64_t params;
	return queue->ring_fd = syz_ublk_setup_io_uring(
		   (const uint64_t[]){entries, (uintptr_t)&queue->params, (uintptr_t)&params, (uintptr_t)&queue->rings, (uintptr_t)&queue->submissions});
}

static long ublk_submit(const struct ublk_queue *queue, const struct ublk_submission *submission, bool wait)
{
	syz_io_uring_submit((const uint64_t[]){(uintptr_t)&queue->params, queue->rings, queue->submissions, (uintptr_t)submission});
	long submitted = RAW(SYS_io_uring_enter, queue->ring_fd, 1, wait, wait ? IORING_ENTER_GETEVENTS : 0);
	if (submitted < 0 || !wait)
		return submitted < 0 ? submitted : 0;
	return syz_io_uring_complete((const uint64_t[]){(uintptr_t)&queue->params, queue->rings});
}

// syz_ublk_add_dev(ring, its three addresses, submission, where to store the device's address) returns the new device's number.
long syz_ublk_add_dev(const uint64_t *args)
{
	enum { COPIES_BY_ITSELF = 1 << 7 };
	const struct ublk_submission *submission = POINTER(args[4]);
	struct ublk_queue control = {.params = *(struct io_uring_params *)POINTER(args[1]), .ring_fd = args[0], .rings = args[2], .submissions = args[3]};
	// The server then needs no buffers.
	submission->device->flags |= COPIES_BY_ITSELF;
	long error = ublk_submit(&control, submission, true);
	memcpy(POINTER(args[5]), &submission->device, sizeof(void *));
	return error < 0 ? error : submission->device->id;
}

// syz_ublk_setup_queues(character device, device's address, parameters, room for queues, its size, submission,
// where to store the room's address) gives each queue a ring, and submits the command for each of its tags.
long syz_ublk_setup_queues(const uint64_t *args)
{
	const struct ublk_device *device = POINTER(args[1]);
	struct ublk_queue *queues = memset(POINTER(args[3]), 0, args[4] * sizeof(*queues));
	struct ublk_submission *submission = POINTER(args[5]);
	memcpy(POINTER(args[6]), &args[3], sizeof(void *));
	for (uint32_t id = 0; id < device->queue_count && id < args[4]; id++) {
		struct ublk_queue *queue = &queues[id];
		*queue = (struct ublk_queue){.id = id, .device_fd = args[0], .params = *(struct io_uring_params *)POINTER(args[2])};
		long requests = RAW(SYS_mmap, 0, device->depth * sizeof(struct ublk_request), PROT_READ, MAP_SHARED, args[0],
				    id * UBLK_MAX_DEPTH * sizeof(struct ublk_request));
		long error = requests < 0 ? requests : ublk_open_ring(queue, device->depth);
		queue->requests = POINTER(requests);
		for (uint32_t tag = 0; tag < device->depth && error >= 0; tag++) {
			submission->queue = id;
			submission->user_data = submission->tag = tag;
			submission->buffer = 0;
			error = ublk_submit(queue, submission, false);
		}
		if (error < 0)
			return error;
	}
	return 0;
}

// syz_ublk_process_io(queues, number of one, seconds, submission, as it is) waits for a request, and then submits.
// Unless it is to go as it is, the submission is first made into a report of that request's success.
long syz_ublk_process_io(const uint64_t *args)
{
	enum { COMMIT_AND_FETCH = _IOWR('u', 0x21, uint64_t[2]), COMPLETION_BYTES = 32 };
	const struct ublk_queue *queue = (const struct ublk_queue *)POINTER(args[0]) + (uint16_t)args[1];
	struct ublk_submission *submission = POINTER(args[3]);
	struct io_uring_getevents_arg limit = {.ts = (uintptr_t) & (struct timespec){(uint32_t)args[2], 0}};
	long result = RAW(SYS_io_uring_enter, queue->ring_fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (uintptr_t)&limit, sizeof(limit));
	if (result < 0)
		return result;
	const struct io_cqring_offsets *offsets = &queue->params.cq_off;
	uint32_t next = *(const uint32_t *)POINTER(queue->rings + offsets->head) & (queue->params.cq_entries - 1);
	uint16_t tag = *(const uint64_t *)POINTER(queue->rings + offsets->cqes + next * COMPLETION_BYTES);
	if ((result = syz_io_uring_complete((const uint64_t[]){(uintptr_t)&queue->params, queue->rings})) < 0)
		return result;
	if (!(uint32_t)args[4]) {
		submission->command = COMMIT_AND_FETCH;
		submission->queue = queue->id;
		submission->user_data = submission->tag = tag;
		submission->result = queue->requests[tag].sectors << 9;
		submission->buffer = 0;
	}
	return ublk_submit(queue, submission, false);
}

// ublk_delete removes a device, which outlives its server. The rings stay mapped, so it is for a process that ends soon.
void ublk_delete(uint32_t id)
{
	enum { URING_COMMAND = 46, DELETE_DEVICE = _IOWR('u', 5, uint64_t[4]), NO_QUEUE = 0xffff };
	struct ublk_queue control = {0};
	struct ublk_submission submission = {.opcode = URING_COMMAND, .fd = OPEN("/dev/ublk-control", O_RDWR), .command = DELETE_DEVICE};
	submission.id = id;
	submission.queue_and_size = NO_QUEUE;
	if (ublk_open_ring(&control, 1) >= 0)
		ublk_submit(&control, &submission, true);
}
