// Sending a netlink message or queuing an io_uring request succeeds whatever the kernel thinks of it.
// Its answer lies in the socket or the ring, and is read from there.
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "pseudo/pseudo.h"

static void reject(struct call_result *result, long error)
{
	result->error = -error;
	result->flags |= CALL_REJECTED;
}

struct message {
	const struct call *call;
	uint32_t sent;
	bool is_request;
};

static void look_at_header(void *context)
{
#ifdef COMPAT
	typedef uint32_t word;
#else
	typedef uint64_t word;
#endif
	// These count words into struct mmsghdr, which starts with struct msghdr.
	enum { MSG_IOV = 2, MSG_LEN = 7 };
	struct message *message = context;
	long number = message->call->number;
	const word *data = POINTER(message->call->args[1]);
	if (number == SYS_sendmmsg)
		message->sent = data[MSG_LEN];
	if (number == SYS_sendmmsg || number == SYS_sendmsg)
		data = POINTER(data[MSG_IOV]);
	if (number != SYS_write && number != SYS_sendto)
		data = POINTER(data[0]);
	const struct nlmsghdr *header = (const void *)data;
	message->is_request = NLMSG_OK(header, message->sent) && header->nlmsg_flags & NLM_F_REQUEST && header->nlmsg_type >= NLMSG_MIN_TYPE;
}

// netlink_rcv_skb() skips a message with a wrong length, or that is no request, and reports no error.
static bool was_skipped(unsigned thread, const struct call *call, const struct call_result *result)
{
	struct message message = {call, result->returned[0], false};
	guarded(thread, look_at_header, &message);
	if (message.is_request)
		return false;
	// These two have no such rule.
	int protocol = 0;
	RAW(SYS_getsockopt, call->args[0], SOL_SOCKET, SO_PROTOCOL, (uintptr_t)&protocol, (uintptr_t)&(socklen_t){sizeof(protocol)});
	return protocol != NETLINK_USERSOCK && protocol != NETLINK_FIB_LOOKUP;
}

// A dump can have many more parts, and a batch has an answer for each of its messages.
enum { MAX_REPLIES = 32 };

// The kernel handles a message before the send returns, and reports an error even if no ACK was asked for.
void read_netlink_answer(unsigned thread, const struct call *call, struct call_result *result)
{
	const struct slot *slot = current_slot();
	uint64_t own = 1ULL << call->index;
	if (!(slot->netlink_sends & own))
		return;
	if (!proc->filtered && was_skipped(thread, call, result))
		result->flags |= CALL_UNANSWERED;
	// What the program is going to read is only looked at, so an earlier send's reply can be in the way.
	bool is_wanted = slot->netlink_reads & own;
	for (int i = 0; i < (is_wanted ? 1 : MAX_REPLIES) && !proc->filtered; i++) {
		struct {
			struct nlmsghdr header;
			int error;
		} reply = {0};
		long size = RAW(SYS_recvfrom, call->args[0], (uintptr_t)&reply, sizeof(reply), MSG_DONTWAIT | (is_wanted ? MSG_PEEK : 0));
		if (size < 0 && size != -ENOBUFS)
			return;
		bool is_verdict = reply.header.nlmsg_type == NLMSG_ERROR || reply.header.nlmsg_type == NLMSG_DONE;
		if (is_verdict && reply.error < 0 && !(result->flags & CALL_REJECTED))
			reject(result, reply.error);
	}
	if (!(result->flags & CALL_REJECTED) && (proc->filtered || (is_wanted && slot->netlink_reads & (own - 1))))
		result->flags |= CALL_UNANSWERED;
}

static struct submission {
	uint64_t params, rings, tag;
	uint8_t opcode;
	bool queued;
} submissions[MAX_CALLS];

static void copy_request(void *context)
{
	const struct call *call = context;
	const struct io_uring_sqe *request = POINTER(call->args[3]);
	submissions[call->index] = (struct submission){call->args[0], call->args[1], request->user_data, request->opcode, true};
}

void note_submission(unsigned thread, const struct call *call)
{
	current_slot()->results[call->index].flags |= CALL_UNANSWERED;
	guarded(thread, copy_request, (void *)call);
}

struct tally {
	const struct submission *submission;
	uint32_t succeeded;
	long error;
};

// More completions than this overflow the ring of any program that reads them.
enum { MAX_COMPLETIONS = 256 };

// Taking a completion only moves the ring's head, so those that the program has taken are still there.
static void count_completions(void *context)
{
	struct tally *tally = context;
	const struct submission *own = tally->submission;
	const struct io_uring_params *params = POINTER(own->params);
	uint32_t count = *ring_word(own->rings, params->cq_off.tail);
	bool is_timeout = own->opcode == IORING_OP_TIMEOUT || own->opcode == IORING_OP_LINK_TIMEOUT;
	for (uint32_t i = 0; i < count && i < params->cq_entries && i < MAX_COMPLETIONS; i++) {
		const struct io_uring_cqe *completion = completion_at(params, own->rings, i);
		if (completion->user_data != own->tag)
			continue;
		if (completion->res >= 0 || (is_timeout && completion->res == -ETIME))
			tally->succeeded++;
		else
			tally->error = completion->res;
	}
}

// A completion names its request only by a tag, which several may share. In doubt, none has succeeded.
static uint32_t successes_needed(uint32_t index, uint32_t calls)
{
	const struct submission *own = &submissions[index];
	uint32_t rivals = 0;
	for (uint32_t i = 0; i < calls; i++) {
		const struct submission *other = &submissions[i];
		bool is_alike = other->queued && other->rings == own->rings && other->tag == own->tag;
		rivals += is_alike && (i < index || other->opcode != own->opcode);
	}
	return 1 + rivals;
}

void read_ring_answers(unsigned thread, struct slot *slot)
{
	for (uint32_t i = 0; i < slot->calls; i++) {
		struct tally tally = {.submission = &submissions[i]};
		if (!(slot->results[i].flags & CALL_UNANSWERED) || !submissions[i].queued)
			continue;
		guarded(thread, count_completions, &tally);
		if (tally.succeeded >= successes_needed(i, slot->calls))
			slot->results[i].flags &= ~CALL_UNANSWERED;
		else if (tally.error >= -4095 && tally.error < 0)
			reject(&slot->results[i], tally.error);
	}
}

void forget_submissions(void)
{
	for (unsigned i = 0; i < MAX_CALLS; i++)
		submissions[i].queued = false;
}
