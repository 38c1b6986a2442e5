// What the executor's parts share. init starts a supervisor for each proc. A supervisor forks a
// fork server, which starts workers in its own address space; a worker's threads run programs. The
// supervisor's watcher thread sees when their calls block.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "protocol.h"
#include "tables.h"

#ifdef __aarch64__
#include "arm64.h"
#elif defined(COMPAT)
#include "386.h"
#else
#include "amd64.h"
#endif

#define DATA_AREA_BYTES (16UL << 20)

// Programs get descriptors below this.
enum { PROGRAM_FDS = 200 };
// The executor keeps its own from there up.
enum { NULL_FD = PROGRAM_FDS, CLEAN_MOUNTS_FD, NETWORK_EVENTS_FD, FIRST_NETWORK_FD, USER_NAMESPACE_FD, TAP_FD, FIRST_TRACE_FD };

enum { NOBODY = 65534 };

// The files of /proc and /sys whose values can be put back.
enum { MAX_SETTINGS = 256 };
enum { MAX_CGROUP_MOUNTS = 4, MAX_ATTACHMENTS = 8 };

// The maker of an object, where that is no system call.
enum { MADE_BY_UBLK = -1 };

// What a program has left behind.
enum dirty_state {
	DIRTY_STDIO = 1,
	DIRTY_FILES = 2,
	DIRTY_MEMORY = 4,
	DIRTY_QUEUES = 8,
	DIRTY_NAMES = 16,
	DIRTY_SETTINGS = 32,
	// This takes a new worker.
	DIRTY_TASK = 64,
	// The rest take a new fork server too.
	DIRTY_PROCESS = 128,
	DIRTY_MOUNTS = 256,
	DIRTY_NETWORK = 512,
	// This is DIRTY_MOUNTS, unless the worker can unmount them itself.
	DIRTY_IMAGES = 1024,
};

// One thread's KCOV buffer, used as a ring that the host reads in place.
struct trace {
	// KCOV's count of records. Only this first page stays mapped, which keeps forks cheap.
	volatile uint64_t *count;
	// Where the current request's records start and end.
	uint32_t words, start, position;
	// The requests that began the ring's current lap and the second quarter of the last one.
	uint32_t lap_request, quarter_request;
	bool past_quarter;
	// Words a record: 0 while KCOV is off, 1 for addresses, 4 for comparisons.
	uint32_t record_words;
};

enum thread_state { THREAD_UNBORN, THREAD_PARKED, THREAD_BUSY };

struct thread {
	_Atomic uint32_t state;
	pid_t tid;
	struct trace trace;
};

// The state of a proc, shared by its supervisor, watcher and worker.
struct proc {
	struct ring *ring;
	unsigned id;
	// The thread that has the turn runs the program. While it is inside a call, this is
	// 1 + MAX_THREADS * a serial number + its index, and the watcher may swap that for 0.
	_Atomic uint32_t handoff;
	// It outlasts workers, or the watcher would take a new one's first call for the last one's, long blocked.
	uint32_t serial;
	// The call that the thread whose turn it is is in, and how long it may sleep before it counts as blocked.
	uint32_t call, patience_ms;
	// A request is charged from when it is first seen, since a new worker, network or device is its cost too.
	// The first is by now_us, and the second by run_time_us.
	uint64_t seen_us;
	int64_t began_us;
	_Atomic uint32_t dirty;
	// No descriptor that the program has made lies above this.
	_Atomic uint32_t highest_fd;
	// The System V objects, block devices and children that the program has made.
	_Atomic uint32_t made_count;
	struct {
		long creator, id;
	} made[MAX_CALLS];
	// The known settings that the program has opened for writing.
	bool settings_opened[MAX_SETTINGS];
	// Set once the program's mounts may show a locked file as writable.
	bool remounted;
	// Where the program has mounted control groups.
	_Atomic uint32_t cgroup_mounts;
	char cgroup_paths[MAX_CGROUP_MOUNTS][64];
	// The BPF programs that it has attached, each as the start of its union bpf_attr.
	_Atomic uint32_t attached_count;
	struct {
		uint32_t target_fd, program_fd, type;
	} attached[MAX_ATTACHMENTS];
	// Calls that may have changed the network, in the current request and since it was renewed.
	_Atomic uint32_t network_calls;
	uint32_t network_suspects;
	// When the network was first seen to be changed, or 0, and how long renewing it takes.
	uint64_t network_changed_us, network_renewal_us;
	// The sandbox and the virtual devices that are in place.
	uint32_t sandbox, devices;
	// Set once the request's program has run to its end.
	bool ran;
	// Set once the worker may be under a seccomp filter, which can stop the executor's own calls.
	_Atomic bool filtered;
	struct thread threads[MAX_THREADS];
	// What the kernel's own threads do on the proc's behalf.
	struct trace remote;
	bool remote_compares;
};

// Why a process of the executor has given up. Only init can reach the console, and says it there.
struct failure {
	_Atomic bool written;
	char text[200];
};

extern struct failure *failure;
extern struct root *root;
extern struct proc *proc;

static inline void set_activity(enum activity activity)
{
	atomic_store_explicit(&proc->ring->activity, activity, memory_order_relaxed);
}

static inline struct slot *current_slot(void)
{
	return &proc->ring->slots[proc->ring->finished % SLOTS];
}

// system.c
_Noreturn void give_up(const char *what, const char *reason);
_Noreturn void fail(const char *what);
bool read_file(const char *path, char *text, size_t size);
bool write_file(const char *path, const char *text);
void keep_as(int wanted, int fd, const char *what);
void *map_low(size_t size, int flags, int fd);
void *map_shared(size_t size);
uint64_t now_us(void);
int64_t run_time_us(void);
void sleep_us(long duration);
void measure_waking(void);
long nap_costing(long share);
void futex_wait(_Atomic uint32_t *word, uint32_t value);
void futex_wake(_Atomic uint32_t *word);
// This returns a negated errno, as the worker's threads have no errno of their own.
long raw_syscall(long number, const uint64_t args[6]);
#define RAW(number, ...) raw_syscall(number, (const uint64_t[6]){__VA_ARGS__})

// share.c
void *map_pinned(size_t size);
void close_pins(void);
void share_begin(void);
void share_pages(const void *start, size_t size);
uint32_t frame_of(const void *address);

// trace.c
uint32_t trace_features(void);
void trace_open_all(void);
void trace_enable_remote(bool comparisons);
bool trace_suits(const struct slot *slot);
void trace_begin_remote(struct slot *slot);
void trace_end_remote(struct slot *slot);
void trace_discard(struct trace *trace);
void trace_rewind(struct trace *trace);
void trace_prepare(unsigned thread, uint32_t request_flags);
void trace_begin_call(unsigned thread, struct call_result *result);
void trace_end_call(struct call_result *result);

// watchdogs.c, stacks.c and lockdown.c
void watchdogs_start(void);
void show_stuck_tasks(void);
void remove_console_devices(void);
void lock_machine(bool for_stock);
void lock_procfs(void);
void lock_debugfs(void);

// settings.c and cgroups.c
void settings_share(void);
void settings_watch(void);
long vet_open(long fd);
void restore_settings(void);
void cgroups_share(void);
void note_cgroup_mount(const char *path);
void reset_cgroups(void);

// mounts.c, images.c and device_links.c
long mount_noted(const uint64_t *args);
void unmount_images(void);
bool add_mount(const char *name, char top[32]);
void add_mounts(uint32_t wanted);
void link_devices(void);

// sandbox.c and privileges.c
void sandbox_enter(void);
void sandbox_renew(uint32_t dirty);
void sandbox_suit(const struct slot *slot);
void sandbox_confine_worker(void);
void restore_names(void);
void remember_first_network(void);
void abort_fuse_connections(void);
bool enter_new(int kind, const char *name);
void deny_capabilities(void);
void bound_capabilities(void);
void become(uid_t user);
void drop_privileges(void);

// Tie says what the other device is to this one: IFLA_LINK or IFLA_MASTER. Some kinds need an ID.
struct link_plan {
	const char *name, *kind, *peer, *other;
	int tie, id_attribute, id_size;
};

// rtnetlink.c
void create_link(const struct link_plan *plan);
void raise_link(const char *name, unsigned flags, const char *mac);
void add_address(const char *name, const char *address, int prefix);
void add_neighbour(const char *name, const char *address, const char *mac);
void add_default_route(const char *name);

// network.c, devices.c and network_changes.c
void add_device(const char *name);
void add_devices(uint32_t wanted);
void network_create(void);
void network_renew(void);
void network_watch(void);
void network_changed(void);
bool network_is_fit(uint32_t request_flags);
void network_settle(uint32_t request_flags);

// dirty_state.c and reset.c
void note_made(long creator, long id);
void note_dirty_state(long number, const uint64_t args[6], long result);
void close_program_fds(void);
void release_program(unsigned thread, struct slot *slot);
bool reset_shared_state(void);
bool reset_worker(unsigned thread, struct slot *slot);
bool reset_fork_server(void);
bool map_data_area(void);

// request.c and threads.c
bool request_is_open(void);
void end_open_traces(void);
void finish_request(enum status status);
struct thread *parked_thread(void);
void wake_thread(struct thread *thread);
void interrupt_thread(const struct thread *thread);

// supervisor.c, watcher.c, fork_server.c and worker.c. Each calls only those after it.
_Noreturn void supervise(void);
void watcher_start(void);
void watcher_hurry(void);
_Noreturn void run_fork_server(void);
pid_t start_worker(void);

// signals.c
void signals_catch(void);
bool guarded(unsigned thread, void (*access)(void *), void *context);

// program.c
struct call {
	// For a 32-bit call, number is that of its 64-bit twin, by which the executor knows what it does.
	long number, compat_number;
	uint64_t args[MAX_ARGS], result_slot, fail_nth, async, rerun;
	uint32_t index, patience_ms;
	// Where the call's copyout instructions start.
	const uint8_t *outputs;
	// The call's disk image, which stays in the request.
	const uint8_t *image;
};
void program_begin(const uint8_t *data, size_t size);
bool program_next_call(unsigned thread, struct call *call);
void program_keep_results(unsigned thread, const struct call *call, long result);

// scheduler.c
void calm_scheduler(void);

// answers.c
void read_netlink_answer(unsigned thread, const struct call *call, struct call_result *result);
void note_submission(unsigned thread, const struct call *call);
void read_ring_answers(unsigned thread, struct slot *slot);
void forget_submissions(void);

// values.c
void store_text(uint8_t *to, unsigned size, unsigned base, uint64_t value);
uint64_t in_byte_order(uint64_t value, unsigned size, bool big_endian);
void store_bits(uint8_t *to, unsigned size, bool big_endian, unsigned offset, unsigned length, uint64_t value);
uint64_t sum_words(const uint8_t *bytes, uint64_t size);
uint16_t checksum_of(uint64_t sum);

// fault.c
void allow_faults(void);
long arm_fault(uint64_t nth);
bool disarm_fault(long fd);

// detectors.c
uint32_t detector_features(void);
void watch_for_races(void);
void show_leaks(void);
pid_t serve_detectors(void);

// modules.c, survey.c, shell.c, stock.c and reproducer.c
void load_modules(void);
void survey_files(void);
void run_setup(void);
_Noreturn void shell_run(const char *device);
_Noreturn void reproducer_await(uint32_t detectors);
void stock_switch_root(int executor);
_Noreturn void stock_run(void);

// call.c, pseudo.c and glob.c
long run_pseudo_call(unsigned thread, const struct call *call);
bool pseudo_call_opens(long number);
long make_call(unsigned thread, struct call *call, struct call_result *result);
void answer_glob(struct slot *slot);

// pseudo/wifi.c and pseudo/ublk.c
void add_radio(const char *name);
void ublk_delete(uint32_t id);
