// Undoes what a program touched, and only that, so that the worker can run the next one.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/ipc.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor.h"

// Deeper trees are dropped with their file system.
enum { MAX_TREE_DEPTH = 8 };

static bool empty_directory(int parent, const char *path, int depth)
{
	long dir = RAW(SYS_openat, parent, (uintptr_t)path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	if (dir < 0)
		return false;
	_Alignas(struct dirent64) char entries[2048];
	bool emptied = depth < MAX_TREE_DEPTH;
	// A listing that leaves room for another entry was the last.
	for (long size = sizeof(entries); emptied && size > (long)(sizeof(entries) - sizeof(struct dirent64));) {
		size = RAW(SYS_getdents64, dir, (uintptr_t)entries, sizeof(entries));
		for (long at = 0; emptied && at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			at += entry->d_reclen;
			if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
				continue;
			bool is_dir = entry->d_type == DT_DIR;
			emptied = (!is_dir || empty_directory(dir, entry->d_name, depth + 1)) &&
				  !RAW(SYS_unlinkat, dir, (uintptr_t)entry->d_name, is_dir ? AT_REMOVEDIR : 0);
		}
	}
	RAW(SYS_close, dir);
	return emptied;
}

static void delete_block_device(long id)
{
	long child = RAW(SYS_clone, SIGCHLD);
	if (child == 0) {
		ublk_delete(id);
		RAW(SYS_exit, 0);
	}
	RAW(SYS_wait4, child);
}

static void destroy(long creator, long id)
{
	if (creator == MADE_BY_UBLK)
		delete_block_device(id);
	else if (creator == SYS_semget)
		RAW(SYS_semctl, id, 0, IPC_RMID);
	else if (creator == SYS_msgget || creator == SYS_shmget)
		RAW(creator == SYS_msgget ? SYS_msgctl : SYS_shmctl, id, IPC_RMID);
	else if (!RAW(SYS_kill, id, SIGKILL))
		RAW(SYS_wait4, id, 0, __WALL);
}

// reset_shared_state removes what outlives a process. It fails if a file cannot be deleted.
bool reset_shared_state(void)
{
	for (uint32_t i = 0; i < proc->made_count && i < MAX_CALLS; i++)
		destroy(proc->made[i].creator, proc->made[i].id);
	proc->made_count = 0;
	if (proc->dirty & DIRTY_NAMES)
		restore_names();
	if (proc->dirty & DIRTY_SETTINGS)
		restore_settings();
	if (proc->dirty & DIRTY_QUEUES)
		empty_directory(AT_FDCWD, "/queues", 0);
	return !(proc->dirty & DIRTY_FILES) || empty_directory(AT_FDCWD, "/work/dir", 0);
}

bool map_data_area(void)
{
	return RAW(SYS_mmap, (uintptr_t)DATA_AREA, DATA_AREA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) == (long)DATA_AREA;
}

void close_program_fds(void)
{
	uint32_t highest = atomic_exchange(&proc->highest_fd, 0);
	highest = highest < PROGRAM_FDS ? highest : PROGRAM_FDS - 1;
	if (highest && RAW(SYS_close_range, STDERR_FILENO + 1, highest) == -ENOSYS)
		for (uint32_t fd = STDERR_FILENO + 1; fd <= highest; fd++)
			RAW(SYS_close, fd);
	for (int fd = 0; fd <= STDERR_FILENO && proc->dirty & DIRTY_STDIO; fd++)
		RAW(SYS_dup3, NULL_FD, fd);
}

// Detaching needs the program's descriptors. What stays attached goes with its network or control group.
static void detach_bpf_programs(void)
{
	uint32_t left = proc->attached_count;
	for (uint32_t i = 0; i < proc->attached_count && i < MAX_ATTACHMENTS; i++)
		left -= !RAW(SYS_bpf, BPF_PROG_DETACH, (uintptr_t)&proc->attached[i], sizeof(*proc->attached));
	proc->attached_count = left;
}

// release_program drops the program's hold on files, with a trace: most drivers' release runs only here.
void release_program(unsigned thread, struct slot *slot)
{
	detach_bpf_programs();
	trace_begin_call(thread, &slot->release);
	slot->release.flags = CALL_STARTED;
	close_program_fds();
	if (proc->dirty & DIRTY_MEMORY && map_data_area())
		proc->dirty &= ~DIRTY_MEMORY;
	unmount_images();
	trace_end_call(&slot->release);
}

static void clear_bytes(void *size)
{
	memset(DATA_AREA, 0, *(const uint32_t *)size);
}

// Past this, fresh pages are cheaper than clearing used ones.
enum { MAX_CLEARED_BYTES = 128 << 10 };

static bool reset_memory(unsigned thread, struct slot *slot)
{
	if (proc->dirty & DIRTY_MEMORY || slot->footprint > MAX_CLEARED_BYTES)
		return map_data_area();
	if (slot->flags & REQUEST_PAGES)
		RAW(SYS_madvise, (uintptr_t)DATA_AREA + MAX_CLEARED_BYTES, DATA_AREA_BYTES - MAX_CLEARED_BYTES, MADV_DONTNEED);
	return guarded(thread, clear_bytes, &slot->footprint);
}

// reset_worker returns false if only a new worker will do.
bool reset_worker(unsigned thread, struct slot *slot)
{
	if (proc->dirty >= DIRTY_TASK)
		return false;
	if (!reset_memory(thread, slot) || !reset_shared_state())
		return false;
	if (proc->dirty & DIRTY_FILES) {
		RAW(SYS_umask, 022);
		if (RAW(SYS_chdir, (uintptr_t) "/work/dir"))
			return false;
	}
	proc->dirty = 0;
	return true;
}

// reset_fork_server cleans up after a worker that has ended. It returns false if only a new fork server will do.
bool reset_fork_server(void)
{
	if (proc->dirty >= DIRTY_PROCESS || !reset_memory(0, current_slot()) || !reset_shared_state())
		return false;
	// A change of user marks the address space, which lives on.
	prctl(PR_SET_DUMPABLE, 1);
	proc->dirty = 0;
	return true;
}
