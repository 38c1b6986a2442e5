// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/*
 * /dev/longtail_planted: a driver with six deliberate bugs, for measuring a fuzzer.
 * Each bug sits in a function of its own, so that a crash's title names it.
 */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

struct planted_label {
	__u32 length;
	__u8 text[60];
};

struct planted_key {
	__u32 slot;
	__u32 flags;
	__u64 key;
};

#define PLANTED_LABEL	_IOW('L', 0xe0, struct planted_label)
#define PLANTED_KEY	_IOW('L', 0xe1, struct planted_key)
#define PLANTED_PREPARE	_IO('L', 0xe2)
#define PLANTED_START	_IO('L', 0xe3)
#define PLANTED_PAUSE	_IO('L', 0xe4)
#define PLANTED_STOP	_IO('L', 0xe5)
#define PLANTED_ALLOC	_IO('L', 0xe6)
#define PLANTED_BORROW	_IO('L', 0xe7)
#define PLANTED_FREE	_IO('L', 0xe8)
#define PLANTED_PEEK	_IO('L', 0xe9)
#define PLANTED_RESIZE	_IO('L', 0xea)
#define PLANTED_FLUSH	_IO('L', 0xeb)

#define LABEL_SIZE	48
#define BUFFER_SIZE	64
#define MAX_TABLE	256
#define MASTER_KEY	0x7a3f19c4d2e8b605ULL

enum stream_state { IDLE, PREPARED, RUNNING, PAUSED };

struct planted {
	enum stream_state state;
	u8 *buffer, *borrowed, *table;
};

static DEFINE_MUTEX(planted_lock);
static const struct file_operations planted_fops;

/* One call: the length is checked against the request, not against the allocation. */
static noinline long planted_label(void __user *from)
{
	struct planted_label label;
	u8 *copy;
	u32 i;

	if (copy_from_user(&label, from, sizeof(label)))
		return -EFAULT;
	if (label.length > sizeof(label.text))
		return -EINVAL;
	copy = kmalloc(LABEL_SIZE, GFP_KERNEL);
	if (!copy)
		return -ENOMEM;
	for (i = 0; i < label.length; i++)
		WRITE_ONCE(copy[i], label.text[i]);
	kfree(copy);
	return 0;
}

/* A magic 64-bit value. */
static noinline long planted_key(void __user *from)
{
	struct planted_key key;

	if (copy_from_user(&key, from, sizeof(key)))
		return -EFAULT;
	if (key.slot > 3)
		return -EINVAL;
	WARN_ON(key.key == MASTER_KEY);
	return -EACCES;
}

static noinline long planted_advance(struct planted *p, enum stream_state from, enum stream_state to)
{
	if (p->state != from)
		return -EBUSY;
	p->state = to;
	return 0;
}

/* Four calls in order: prepare, start, pause, stop. */
static noinline long planted_stop(struct planted *p)
{
	BUG_ON(p->state == PAUSED);
	return planted_advance(p, RUNNING, IDLE);
}

static noinline long planted_alloc(struct planted *p)
{
	if (p->buffer)
		return -EEXIST;
	p->buffer = kzalloc(BUFFER_SIZE, GFP_KERNEL);
	return p->buffer ? 0 : -ENOMEM;
}

static noinline long planted_borrow(struct planted *p, unsigned int fd)
{
	struct file *file = fget(fd);
	struct planted *owner;
	long err = -EINVAL;

	if (!file)
		return -EBADF;
	owner = file->private_data;
	if (file->f_op == &planted_fops && owner != p && owner->buffer) {
		p->borrowed = owner->buffer;
		err = 0;
	}
	fput(file);
	return err;
}

static noinline long planted_free(struct planted *p)
{
	if (!p->buffer)
		return -ENOENT;
	kfree(p->buffer);
	p->buffer = NULL;
	return 0;
}

/* A use after free across two descriptors: a borrower is never told that the buffer is gone. */
static noinline long planted_peek(struct planted *p)
{
	return p->borrowed ? READ_ONCE(p->borrowed[0]) : -ENOENT;
}

/* An error path: when the second allocation fails, the first is used after it is freed. */
static noinline long planted_resize(struct planted *p, unsigned long size)
{
	u8 *scratch, *table;

	if (!size || size > MAX_TABLE)
		return -EINVAL;
	scratch = kzalloc(size, GFP_KERNEL);
	if (!scratch)
		return -ENOMEM;
	table = kmemdup(scratch, size, GFP_KERNEL);
	kfree(scratch);
	if (!table) {
		OPTIMIZER_HIDE_VAR(scratch);
		WRITE_ONCE(scratch[0], 0);
		return -ENOMEM;
	}
	kfree(p->table);
	p->table = table;
	return 0;
}

/* A race: the lock is dropped while the table is in use, and a resize may free it. */
static noinline long planted_flush(struct planted *p)
{
	u8 *table = p->table;

	if (!table)
		return -ENOENT;
	mutex_unlock(&planted_lock);
	usleep_range(200, 400);
	mutex_lock(&planted_lock);
	return READ_ONCE(table[0]);
}

static long planted_dispatch(struct planted *p, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case PLANTED_LABEL:
		return planted_label((void __user *)arg);
	case PLANTED_KEY:
		return planted_key((void __user *)arg);
	case PLANTED_PREPARE:
		return planted_advance(p, IDLE, PREPARED);
	case PLANTED_START:
		return planted_advance(p, PREPARED, RUNNING);
	case PLANTED_PAUSE:
		return planted_advance(p, RUNNING, PAUSED);
	case PLANTED_STOP:
		return planted_stop(p);
	case PLANTED_ALLOC:
		return planted_alloc(p);
	case PLANTED_BORROW:
		return planted_borrow(p, arg);
	case PLANTED_FREE:
		return planted_free(p);
	case PLANTED_PEEK:
		return planted_peek(p);
	case PLANTED_RESIZE:
		return planted_resize(p, arg);
	case PLANTED_FLUSH:
		return planted_flush(p);
	}
	return -ENOTTY;
}

static long planted_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	guard(mutex)(&planted_lock);
	return planted_dispatch(file->private_data, cmd, arg);
}

static int planted_open(struct inode *inode, struct file *file)
{
	file->private_data = kzalloc(sizeof(struct planted), GFP_KERNEL);
	return file->private_data ? 0 : -ENOMEM;
}

static int planted_release(struct inode *inode, struct file *file)
{
	struct planted *p = file->private_data;

	guard(mutex)(&planted_lock);
	kfree(p->buffer);
	kfree(p->table);
	kfree(p);
	return 0;
}

static const struct file_operations planted_fops = {
	.open = planted_open,
	.release = planted_release,
	.unlocked_ioctl = planted_ioctl,
};

static struct miscdevice planted_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "longtail_planted",
	.fops = &planted_fops,
};
builtin_misc_device(planted_device);
