#include "pseudo.h"

// syz_emit_ethernet(size, frame, fragments) has the frame arrive on the tap, always in one piece.
long syz_emit_ethernet(const uint64_t *args)
{
	return RAW(SYS_write, TAP_FD, args[1], (uint32_t)args[0]);
}
