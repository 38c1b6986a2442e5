// The file systems that syzkaller's descriptions expect in the working directory. Each is mounted only
// for a program that names it. They are listed in tables.go.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "pseudo/pseudo.h"

struct mount_plan {
	const char *name, *type;
	// A hierarchy takes those of these that the kernel has. The freezer could keep a program from being killed.
	const char *controllers[3];
};

static const struct mount_plan mount_plans[] = {MOUNT_PLANS};

static long mount_hierarchy(const struct mount_plan *plan, const char *top)
{
	char known[1024], options[64] = "";
	read_file("/proc/cgroups", known, sizeof(known));
	for (int i = 0; i < 3 && plan->controllers[i]; i++)
		if (strstr(known, plan->controllers[i]))
			strcat(strcat(options, plan->controllers[i]), ",");
	if (plan->controllers[0] && !options[0])
		strcpy(options, "none,name=syz");
	RAW(SYS_mkdirat, AT_FDCWD, (uintptr_t)top, 0777);
	return RAW(SYS_mount, (uintptr_t) "none", (uintptr_t)top, (uintptr_t)plan->type, 0, (uintptr_t)options);
}

// add_mount makes the name lead to a new binderfs, or to a control group of the proc's own.
// It returns whether it has mounted a hierarchy, at top.
bool add_mount(const char *name, char top[32])
{
	const struct mount_plan *plan = mount_plans;
	while (strcmp(plan->name, name))
		plan++;
	bool is_hierarchy = !strncmp(plan->type, "cgroup", strlen("cgroup"));
	sprintf(top, is_hierarchy ? "%s.root" : "%s", name);
	if (mount_hierarchy(plan, top) || !is_hierarchy)
		return false;
	char group[64];
	// One at a time, since a kernel may lack any of them.
	sprintf(group, "%s/cgroup.subtree_control", top);
	write_file(group, "+pids");
	write_file(group, "+cpu");
	write_file(group, "+io");
	sprintf(group, "%s/syz%u", top, proc_id());
	RAW(SYS_mkdirat, AT_FDCWD, (uintptr_t)group, 0777);
	RAW(SYS_symlinkat, (uintptr_t)group, AT_FDCWD, (uintptr_t)name);
	return true;
}

// add_mounts takes a bit for each line of the table.
void add_mounts(uint32_t wanted)
{
	for (size_t i = 0; i < sizeof(mount_plans) / sizeof(*mount_plans); i++) {
		char top[32];
		if (!(wanted >> i & 1))
			continue;
		proc->dirty |= DIRTY_MOUNTS;
		if (add_mount(mount_plans[i].name, top))
			note_cgroup_mount(top);
	}
}
