// Tells the host which files a driver's modules and its set-up have made.
#include <fnmatch.h>
#include <ftw.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "executor.h"

static void *known;
static bool announcing;

// Every task, module or device has these, whatever its driver does.
static const char *const common[] = {
    "/proc/[0-9]*", "/proc/irq", "/proc/sys/net", "/dev/pts", "/sys/kernel/slab", "/sys/kernel/debug/slab",
    "/sys/kernel/debug/tracing", "/sys/kernel/debug/block", "/sys/kernel/debug/bdi", "/sys/kernel/btf",
    "/sys/devices/system", "/sys/devices/virtual/bdi", "/sys/firmware", "/sys/module/*/!(parameters)",
    "*/@(power|uevent|queue|queues|mq|statistics|integrity|trace)",
    "*/block/*/@(dev|ro|size|stat|range|ext_range|removable|hidden|capability|inflight|diskseq|partscan)",
    "*/block/*/@(events*|*alignment*)", "?*/dev",
};

static int visit(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	for (size_t i = 0; i < sizeof(common) / sizeof(*common); i++)
		if (!fnmatch(common[i], path, FNM_EXTMATCH | (common[i][0] == '/' ? FNM_PATHNAME : 0)))
			return FTW_SKIP_SUBTREE;
	(void)place;
	if (kind != FTW_F || tfind(path, &known, (__compar_fn_t)strcmp))
		return FTW_CONTINUE;
	if (announcing)
		dprintf(STDOUT_FILENO, "longtail: new file %o %s\n", status->st_mode, path);
	else
		tsearch(strdup(path), &known, (__compar_fn_t)strcmp);
	return FTW_CONTINUE;
}

// survey_files notes the files that there are or, the second time, names those that have come since.
void survey_files(void)
{
	static const char *const tops[] = {"/dev", "/proc", "/sys"};
	for (size_t i = 0; i < sizeof(tops) / sizeof(*tops); i++)
		nftw(tops[i], visit, 16, FTW_PHYS | FTW_ACTIONRETVAL);
	announcing = true;
}
