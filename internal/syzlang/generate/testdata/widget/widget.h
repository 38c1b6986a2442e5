#include <linux/fs.h>

#define WIDGET_JOB_FLAG_FAST	0x1
#define WIDGET_JOB_FLAG_QUIET	0x8

struct widget_job {
	__u32 argsz;
	__u32 flags;
	__s32 done_fd;
	__s32 source;
	__u64 where;
	__u32 where_size;
	__u32 nsteps;
	__u16 __user *steps;
	__u32 reserved[2];
};

#define WIDGET_RUN	_IOW('w', 1, struct widget_job)
#define WIDGET_SPEED	_IOW('w', 2, int)
#define WIDGET_ATTACH	_IO('w', 3)
#define WIDGET_RESET	_IO('w', 4)
#define WIDGET_QUERY	0x7705
#define WIDGET_LIMIT	_IOR('w', 6, int)

long widget_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
