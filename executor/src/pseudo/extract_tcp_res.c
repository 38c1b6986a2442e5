#include <arpa/inet.h>
#include <string.h>

#include "pseudo.h"

// tcp_offset returns where a frame's TCP header is, or 0.
static long tcp_offset(const uint8_t *frame)
{
	const uint8_t *ip = frame + 14;
	int ethertype = frame[12] << 8 | frame[13];
	if (ethertype == 0x0800 && ip[9] == IPPROTO_TCP)
		return 14 + (ip[0] & 15) * 4;
	return ethertype == 0x86dd && ip[6] == IPPROTO_TCP ? 14 + 40 : 0;
}

// syz_extract_tcp_res(numbers, seq addend, ack addend) stores the sequence and acknowledgement
// numbers of the next TCP segment that the kernel has sent to the tap.
long syz_extract_tcp_res(const uint64_t *args)
{
	uint8_t frame[128] = {0};
	uint32_t numbers[2];
	for (;;) {
		long size = RAW(SYS_read, TAP_FD, (uintptr_t)frame, sizeof(frame)), tcp = tcp_offset(frame);
		if (size <= 0)
			return size ?: -1;
		if (!tcp || size < tcp + 20)
			continue;
		memcpy(numbers, frame + tcp + 4, sizeof(numbers));
		for (int i = 0; i < 2; i++)
			numbers[i] = htonl(ntohl(numbers[i]) + args[1 + i]);
		memcpy(POINTER(args[0]), numbers, sizeof(numbers));
		return 0;
	}
}
