#include <linux/file.h>
#include <linux/uaccess.h>

#include "widget.h"

static int speed;

static long attach(int number)
{
	struct file *file = fget(number);

	if (!file)
		return -EBADF;
	fput(file);
	return 0;
}

long widget_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	struct widget_job job = {};

	if (cmd == WIDGET_LIMIT)
		return get_user(speed, (int __user *)user);
	switch (cmd) {
	case WIDGET_RUN:
		if (copy_from_user(&job, user, sizeof(job)) || clear_user(u64_to_user_ptr(job.where), job.where_size))
			return -EFAULT;
		return fget(job.source) != NULL;
	case WIDGET_SPEED:
		speed = arg;
		break;
	case WIDGET_ATTACH:
		return attach(arg);
	case WIDGET_RESET:
		speed = 0;
		break;
	case WIDGET_QUERY:
		return copy_to_user(user, &job, sizeof(job));
	}
	return 0;
}
