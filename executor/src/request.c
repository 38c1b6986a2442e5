// The request that a proc is working on.
#include "executor.h"

bool request_is_open(void)
{
	return proc->ring->started != proc->ring->finished;
}

void end_open_traces(void)
{
	struct slot *slot = current_slot();
	for (uint32_t i = 0; request_is_open() && i < slot->calls && i < MAX_CALLS; i++)
		if (slot->results[i].flags & CALL_STARTED)
			trace_end_call(&slot->results[i]);
	if (request_is_open() && !proc->ran)
		trace_end_remote(slot);
}

// finish_request hands the result to the host. Its time includes the preparing and the cleaning up.
void finish_request(enum status status)
{
	struct slot *slot = current_slot();
	slot->status = status;
	slot->elapsed_us = now_us() - proc->seen_us;
	proc->seen_us = 0;
	proc->ring->finished++;
}
