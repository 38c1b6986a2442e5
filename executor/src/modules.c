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
	snprintf(pattern, sizeof(pattern), "/sys/module/%s/sections/{*text*,.data,.bss,.rodata}", module);
	if (glob(pattern, GLOB_PERIOD | GLOB_BRACE, NULL, &sections))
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

// As with modprobe, a module gets the words NAME.PARAMETER=VALUE of the kernel's command line.
static void find_parameters(const char *module, char *parameters, size_t size)
{
	char cmdline[4096];
	read_file("/proc/cmdline", cmdline, sizeof(cmdline));
	*parameters = 0;
	for (char *word = cmdline, *end; *word; word = end + !!*end) {
		bool quoted = false;
		for (end = word; *end && (quoted || (*end != ' ' && *end != '\n')); end++)
			quoted ^= *end == '"';
		size_t same = 0;
		while (module[same] && module[same] == (word[same] == '-' ? '_' : word[same]))
			same++;
		size_t used = strlen(parameters);
		if (!module[same] && word[same] == '.')
			snprintf(parameters + used, size - used, "%.*s ", (int)(end - word - same - 1), word + same + 1);
	}
}

// Each file is named module-NN-NAME, so that glob gives the order of loading. An optional one has a + for the last -.
void load_modules(void)
{
	glob_t files = {0};
	const char *surveyed = getenv("LONGTAIL_SURVEY");
	glob("/module-*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i], *name = path + strlen("/module-NN-");
		char what[256], parameters[4096];
		snprintf(what, sizeof(what), "loading the module %s", name);
		find_parameters(name, parameters, sizeof(parameters));
		if (surveyed && !strcmp(surveyed, name))
			survey_files();
		int fd = open(path, O_RDONLY);
		if (syscall(SYS_finit_module, fd, parameters, 0) && name[-1] != '+')
			fail(what);
		close(fd);
		unlink(path);
		announce_sections(name);
	}
	globfree(&files);
	run_setup();
	if (surveyed)
		survey_files();
}
