// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* /dev/slots: a driver with two bugs, of which one needs two CPUs, and the ways in which a later version can differ. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

enum { SELECT = 0x7301, STORE, DEFER, SLOTS = 8 };

#if defined(RENAMED)
#define slots_store slots_put
#define MAYBE_INLINE noinline
#elif defined(INLINED)
#define MAYBE_INLINE __always_inline
#else
#define MAYBE_INLINE noinline
#endif

static unsigned long selected;

static MAYBE_INLINE __maybe_unused long slots_store(void)
{
	u8 *table;

#if defined(CHECKED) || defined(RENAMED) || defined(INLINED)
	if (selected >= SLOTS)
		return -EINVAL;
#endif
	table = kzalloc(SLOTS, GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	if (num_online_cpus() > 1)
		WRITE_ONCE(table[selected], 1);
	kfree(table);
	return 0;
}

static void slots_work(struct work_struct *work)
{
#ifndef CHECKED
	WARN_ON(selected >= SLOTS);
#endif
}

static DECLARE_WORK(work, slots_work);

static long slots_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case SELECT:
#ifdef CHECKED_EARLIER
		if (arg >= SLOTS)
			return -EINVAL;
#endif
		selected = arg % (2 * SLOTS);
		return 0;
#ifndef WITHOUT_COMMAND
	case STORE:
#ifdef CHECKED_IN_CALLER
		if (selected >= SLOTS)
			return -EINVAL;
#endif
		return slots_store();
#endif
	case DEFER:
		schedule_work(&work);
		flush_work(&work);
		return 0;
	}
	return -ENOTTY;
}

static const struct file_operations slots_fops = { .owner = THIS_MODULE, .unlocked_ioctl = slots_ioctl };
static struct miscdevice slots_device = { .minor = MISC_DYNAMIC_MINOR, .name = "slots", .fops = &slots_fops };
module_misc_device(slots_device);
MODULE_DESCRIPTION("A driver with bugs, for tests");
MODULE_LICENSE("GPL");
