#include <linux/miscdevice.h>
#include <linux/module.h>

#include "widget.h"

static const struct file_operations widget_fops = { .unlocked_ioctl = widget_ioctl };
static struct miscdevice widget = { .minor = MISC_DYNAMIC_MINOR, .name = KBUILD_MODNAME "-control", .fops = &widget_fops };
module_misc_device(widget);
MODULE_LICENSE("GPL");
