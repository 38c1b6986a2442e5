#include <string.h>

#include "pseudo.h"

// syz_memcpy_off(to, offset, from, offset, size) returns where it has written.
long syz_memcpy_off(const uint64_t *args)
{
	return (long)memcpy(POINTER(args[0] + (uint32_t)args[1]), POINTER(args[2] + (uint32_t)args[3]), args[4]);
}
