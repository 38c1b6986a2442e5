// SPDX-License-Identifier: GPL-2.0
/* Commits the bug whose name is written to /sys/kernel/debug/provoke. */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

/* Each function has a frame of its own: it is not inlined, and its last call is no jump. */
#define FRAME(name) \
	static __always_inline void name##_body(void); \
	static noinline void name(void) { name##_body(); asm volatile(""); } \
	static __always_inline void name##_body(void)

/* The compiler must not see the values that make the bugs. */
static volatile int four = 4, forty = 40, sink;

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static DEFINE_SPINLOCK(in_timer);
static DEFINE_SPINLOCK(in_task);

FRAME(forwards)
{
	mutex_lock(&first);
	mutex_lock(&second);
	mutex_unlock(&second);
	mutex_unlock(&first);
}

FRAME(backwards)
{
	mutex_lock(&second);
	mutex_lock(&first);
	mutex_unlock(&first);
	mutex_unlock(&second);
}

FRAME(circular)
{
	forwards();
	backwards();
}

static void locking_job(struct work_struct *work)
{
	mutex_lock(&first);
	mutex_unlock(&first);
}

static DECLARE_WORK(job, locking_job);

FRAME(flush_under_mutex)
{
	schedule_work(&job);
	flush_work(&job);
	mutex_lock(&first);
	schedule_work(&job);
	flush_work(&job);
}

FRAME(recursive)
{
	static struct mutex pair[2];

	for (int i = 0; i < 2; i++) {
		static struct lock_class_key key;

		__mutex_init(&pair[i], "pair", &key);
		mutex_lock(&pair[i]);
	}
}

static void tick(struct timer_list *unused)
{
	spin_lock(&in_timer);
	spin_unlock(&in_timer);
	asm volatile("");
}

static DEFINE_TIMER(timer, tick);

FRAME(take_in_timer)
{
	mod_timer(&timer, jiffies);
	msleep(200);
}

FRAME(take_in_task)
{
	spin_lock(&in_task);
	spin_unlock(&in_task);
}

FRAME(take_both)
{
	spin_lock_bh(&in_timer);
	spin_lock(&in_task);
	spin_unlock(&in_task);
	spin_unlock_bh(&in_timer);
}

FRAME(inconsistent)
{
	spin_lock(&in_timer);
	spin_unlock(&in_timer);
	take_in_timer();
}

FRAME(irq_order)
{
	take_in_timer();
	take_in_task();
	take_both();
}

FRAME(irq_inversion)
{
	take_in_timer();
	take_both();
	take_in_task();
}

FRAME(unbalanced) { mutex_unlock(&first); }
FRAME(kept) { mutex_lock(&first); }
FRAME(not_nested) { mutex_lock_nest_lock(&second, &first); }

FRAME(sleeps)
{
	spin_lock(&in_task);
	might_sleep();
	spin_unlock(&in_task);
}

FRAME(unprotected)
{
	static int __rcu *shared;

	sink = !rcu_dereference(shared);
}

FRAME(wait_context)
{
	static DEFINE_RAW_SPINLOCK(raw);

	raw_spin_lock(&raw);
	mutex_acquire(&first.dep_map, 0, 0, _THIS_IP_);
	raw_spin_unlock(&raw);
}

FRAME(freed_while_held)
{
	struct mutex *lock = kmalloc(sizeof(*lock), GFP_KERNEL);

	mutex_init(lock);
	mutex_lock(lock);
	kfree(lock);
}

FRAME(no_key)
{
	spinlock_t *lock = kzalloc(sizeof(*lock), GFP_KERNEL);

	lock_map_acquire(&lock->dep_map);
}

static void leaking_job(struct work_struct *work)
{
	mutex_lock(&second);
	asm volatile("");
}

FRAME(leaks_in_job)
{
	static DECLARE_WORK(leak, leaking_job);

	schedule_work(&leak);
	msleep(200);
}

FRAME(bad_index)
{
	static volatile struct { int items[4], after; } table;

	sink = table.items[four];
}

FRAME(bad_shift) { sink = 1 << forty; }

FRAME(bad_bool)
{
	static union { bool flag; char byte; } value;

	WRITE_ONCE(value.byte, four);
	barrier();
	sink = value.flag;
}

FRAME(bad_divisor) { sink = forty / (four - 4); }

FRAME(freed_while_armed)
{
	struct timer_list *armed = kmalloc(sizeof(*armed), GFP_KERNEL);

	timer_setup(armed, tick, 0);
	mod_timer(armed, jiffies + 100 * HZ);
	kfree(armed);
}

FRAME(overlong_copy)
{
	static char from[64], to[8];

	memcpy(to, from, forty);
	sink = to[four];
}

static char *checked_object(struct kmem_cache **cache)
{
	const slab_flags_t checks = SLAB_RED_ZONE | SLAB_POISON | SLAB_STORE_USER | SLAB_CONSISTENCY_CHECKS;
	char *object;

	*cache = kmem_cache_create("provoke", 32, 0, checks, NULL);
	object = kmem_cache_alloc(*cache, GFP_KERNEL);
	OPTIMIZER_HIDE_VAR(object);
	return object;
}

FRAME(past_the_end)
{
	struct kmem_cache *cache;
	char *object = checked_object(&cache);

	WRITE_ONCE(object[32], 1);
	kmem_cache_free(cache, object);
}

FRAME(after_the_free)
{
	struct kmem_cache *cache;
	char *object = checked_object(&cache);

	kmem_cache_free(cache, object);
	WRITE_ONCE(object[0], 1);
	sink = !kmem_cache_alloc(cache, GFP_KERNEL);
}

#define BUG_ROW(name) { #name, name }

static const struct { const char *name; void (*commit)(void); } bugs[] = {
	BUG_ROW(circular), BUG_ROW(flush_under_mutex), BUG_ROW(recursive), BUG_ROW(inconsistent),
	BUG_ROW(irq_order), BUG_ROW(irq_inversion), BUG_ROW(unbalanced), BUG_ROW(kept), BUG_ROW(not_nested),
	BUG_ROW(sleeps), BUG_ROW(unprotected), BUG_ROW(wait_context), BUG_ROW(freed_while_held), BUG_ROW(no_key),
	BUG_ROW(leaks_in_job), BUG_ROW(bad_index), BUG_ROW(bad_shift), BUG_ROW(bad_bool), BUG_ROW(bad_divisor),
	BUG_ROW(freed_while_armed), BUG_ROW(overlong_copy), BUG_ROW(past_the_end), BUG_ROW(after_the_free),
};

static ssize_t provoke_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char name[32] = "";

	if (size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;
	for (int i = 0; i < ARRAY_SIZE(bugs); i++) {
		if (!strcmp(name, bugs[i].name)) {
			bugs[i].commit();
			return size;
		}
	}
	return -ENOENT;
}

static const struct file_operations provoke_fops = { .owner = THIS_MODULE, .write = provoke_write };

static int __init provoke_init(void)
{
	return PTR_ERR_OR_ZERO(debugfs_create_file("provoke", 0200, NULL, NULL, &provoke_fops));
}
module_init(provoke_init);

MODULE_DESCRIPTION("Bugs for lockdep, UBSAN and other detectors to report");
MODULE_LICENSE("GPL");
