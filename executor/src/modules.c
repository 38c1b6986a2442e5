// Loads the modules of the initramfs, and tells the host where their code lies.
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

static void announce_sections(const char *module)
{
	char pattern[256];
	glob_t sections;
	snprintf(pattern, sizeof(pattern), "/sys/module/%s/sections/*text*", module);
	if (glob(pattern, GLOB_PERIOD, NULL, &sections))
		return;
	for (char **path = sections.gl_pathv; *path; path++) {
		char address[32] = "";
		int fd = open(*path, O_RDONLY);
		if (read(fd, address, sizeof(address) - 1) > 0)
			dprintf(STDOUT_FILENO, "longtail: module %s has %s at %llx.\n", module, strrchr(*path, '/') + 1, strtoull(address, NULL, 16));
		close(fd);
	}
	globfree(&sections);
}

// Each file is named module-NN-NAME, so that glob gives the order of loading.
void load_modules(void)
{
	glob_t files;
	if (glob("/module-*", 0, NULL, &files))
		return;
	for (char **path = files.gl_pathv; *path; path++) {
		const char *name = *path + strlen("/module-NN-");
		char what[256];
		snprintf(what, sizeof(what), "loading the module %s", name);
		int fd = open(*path, O_RDONLY);
		if (syscall(SYS_finit_module, fd, "", 0))
			fail(what);
		close(fd);
		announce_sections(name);
	}
	globfree(&files);
}
