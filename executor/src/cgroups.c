// Control groups belong to the whole guest and outlive their mounts, so those that programs make are removed.
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "executor.h"

// Counts the procs whose programs have a hierarchy mounted. Only the last to end may tidy it.
static _Atomic uint32_t *users;

void cgroups_share(void)
{
	users = map_shared(sizeof(*users));
}

void note_cgroup_mount(const char *path)
{
	uint32_t index = proc->cgroup_mounts++;
	if (index == 0)
		++*users;
	if (index < MAX_CGROUP_MOUNTS)
		snprintf(proc->cgroup_paths[index], sizeof(*proc->cgroup_paths), "%s", path);
}

static void remove_groups(char *root_path)
{
	FTS *tree = fts_open((char *[]){root_path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_DP && entry->fts_level > FTS_ROOTLEVEL)
			rmdir(entry->fts_path);
	if (tree)
		fts_close(tree);
}

static void disable_controllers(const char *root_path)
{
	char path[128], enabled[256], change[64];
	snprintf(path, sizeof(path), "%s/cgroup.subtree_control", root_path);
	read_file(path, enabled, sizeof(enabled));
	for (char *rest, *name = strtok_r(enabled, " \n", &rest); name; name = strtok_r(NULL, " \n", &rest)) {
		snprintf(change, sizeof(change), "-%s", name);
		write_file(path, change);
	}
}

// reset_cgroups runs once the program's processes are gone, and before its mounts are.
void reset_cgroups(void)
{
	uint32_t mounts = atomic_exchange(&proc->cgroup_mounts, 0);
	if (!mounts || --*users)
		return;
	for (uint32_t i = 0; i < mounts && i < MAX_CGROUP_MOUNTS; i++) {
		struct statfs system = {0};
		statfs(proc->cgroup_paths[i], &system);
		if (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC) {
			remove_groups(proc->cgroup_paths[i]);
			disable_controllers(proc->cgroup_paths[i]);
		}
	}
}
