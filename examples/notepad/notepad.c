// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* A driver for trying 'longtail fuzz --module'. It has a deliberate bug: load it only in a guest. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

struct notepad_mark {
	__u32 offset;
	__u8 value;
};

#define NOTEPAD_RESIZE _IOW('n', 1, __u32)
#define NOTEPAD_SEEK _IOW('n', 2, __u32)
#define NOTEPAD_MARK _IOW('n', 3, struct notepad_mark)
#define NOTEPAD_MAX 256
/* With this before the text, an overrun stays in its slab object and always gives the same report. */
#define NOTEPAD_HEADER 1024

struct notepad {
	struct mutex lock;
	u8 *text;
	u32 size, cursor;
};

static noinline long notepad_resize(struct notepad *pad, u32 size)
{
	u8 *text;

	if (!size || size > NOTEPAD_MAX)
		return -EINVAL;
	text = kzalloc(NOTEPAD_HEADER + size, GFP_KERNEL);
	if (!text)
		return -ENOMEM;
	kfree(pad->text);
	pad->text = text;
	/* The bug: the cursor may now lie past the end. */
	pad->size = size;
	return 0;
}

static noinline long notepad_mark(struct notepad *pad, struct notepad_mark __user *arg)
{
	struct notepad_mark mark;

	if (copy_from_user(&mark, arg, sizeof(mark)))
		return -EFAULT;
	if (!pad->text || mark.offset >= pad->size - pad->cursor || mark.offset >= NOTEPAD_MAX)
		return -ERANGE;
	pad->text[NOTEPAD_HEADER + pad->cursor + mark.offset] = mark.value;
	return 0;
}

static long notepad_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct notepad *pad = file->private_data;
	u32 number;

	guard(mutex)(&pad->lock);
	switch (command) {
	case NOTEPAD_RESIZE:
		if (get_user(number, (u32 __user *)arg))
			return -EFAULT;
		return notepad_resize(pad, number);
	case NOTEPAD_SEEK:
		if (get_user(number, (u32 __user *)arg))
			return -EFAULT;
		if (number >= pad->size)
			return -ERANGE;
		pad->cursor = number;
		return 0;
	case NOTEPAD_MARK:
		return notepad_mark(pad, (void __user *)arg);
	}
	return -ENOTTY;
}

static int notepad_open(struct inode *inode, struct file *file)
{
	struct notepad *pad = kzalloc(sizeof(*pad), GFP_KERNEL);

	if (!pad)
		return -ENOMEM;
	mutex_init(&pad->lock);
	file->private_data = pad;
	return 0;
}

static int notepad_release(struct inode *inode, struct file *file)
{
	struct notepad *pad = file->private_data;

	kfree(pad->text);
	kfree(pad);
	return 0;
}

static const struct file_operations notepad_operations = {
	.owner = THIS_MODULE,
	.open = notepad_open,
	.release = notepad_release,
	.unlocked_ioctl = notepad_ioctl,
};

static struct miscdevice notepad_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "notepad",
	.fops = &notepad_operations,
	.mode = 0666,
};
module_misc_device(notepad_device);

MODULE_DESCRIPTION("An example with a bug, for fuzzing");
MODULE_LICENSE("GPL");
