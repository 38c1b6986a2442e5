// Lists the guest's files for the descriptions' glob patterns.
#include <glob.h>
#include <string.h>

#include "executor.h"

// answer_glob replaces the request's pattern with the matching files, each ending in a NUL.
void answer_glob(struct slot *slot)
{
	char *text = (char *)proc->ring->data + slot->offset;
	size_t used = 0;
	glob_t matches;
	if (!glob(text, GLOB_MARK, NULL, &matches)) {
		for (size_t i = 0; i < matches.gl_pathc; i++) {
			const char *path = matches.gl_pathv[i];
			size_t size = strlen(path) + 1;
			if (path[size - 2] != '/' && used + size <= slot->size) {
				memcpy(text + used, path, size);
				used += size;
			}
		}
		globfree(&matches);
	}
	slot->size = used;
}
