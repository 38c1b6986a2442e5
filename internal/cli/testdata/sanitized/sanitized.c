// SPDX-License-Identifier: GPL-2.0
// One bug for each sanitizer.
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#define SANITIZED_OVERRUN _IO('S', 1)
#define SANITIZED_REVEAL _IOR('S', 2, __u64)
#define SANITIZED_COUNT _IO('S', 3)
#define SANITIZED_FORGET _IO('S', 4)

static long counter;

static noinline long sanitized_overrun(void)
{
	char *bytes = kzalloc(8, GFP_KERNEL);

	if (!bytes)
		return -ENOMEM;
	OPTIMIZER_HIDE_VAR(bytes);
	bytes[8] = 1;
	kfree(bytes);
	return 0;
}

static noinline long sanitized_reveal(void __user *to)
{
	u64 *value = kmalloc(sizeof(*value), GFP_KERNEL);
	long left = value ? copy_to_user(to, value, sizeof(*value)) : 1;

	kfree(value);
	return left ? -EFAULT : 0;
}

static noinline long sanitized_count(void)
{
	for (int i = 0; i < 2000; i++) {
		counter++;
		barrier();
	}
	return 0;
}

static noinline long sanitized_forget(void)
{
	void *lost = kzalloc(96, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(lost);
	return lost ? 0 : -ENOMEM;
}

static long sanitized_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	switch (command) {
	case SANITIZED_OVERRUN:
		return sanitized_overrun();
	case SANITIZED_REVEAL:
		return sanitized_reveal((void __user *)argument);
	case SANITIZED_COUNT:
		return sanitized_count();
	case SANITIZED_FORGET:
		return sanitized_forget();
	}
	return -ENOTTY;
}

static const struct file_operations sanitized_fops = {.owner = THIS_MODULE, .unlocked_ioctl = sanitized_ioctl};
static struct miscdevice sanitized = {.minor = MISC_DYNAMIC_MINOR, .name = "sanitized", .fops = &sanitized_fops};

module_misc_device(sanitized);
MODULE_DESCRIPTION("Bugs for longtail's tests");
MODULE_LICENSE("GPL");
