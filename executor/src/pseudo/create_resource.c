#include "pseudo.h"

// syz_create_resource(value) lets later calls use a value as a resource.
long syz_create_resource(const uint64_t *args)
{
	return args[0];
}
