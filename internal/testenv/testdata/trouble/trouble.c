// SPDX-License-Identifier: GPL-2.0
// Gets the kernel into trouble for the tests. Write the name of an action to /dev/trouble.
#include <linux/delay.h>
#include <linux/input.h>
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task_stack.h>
#include <linux/workqueue.h>

static DEFINE_MUTEX(lock);
static volatile unsigned long counter;

static noinline void trouble_warn(void)
{
	WARN_ON(1);
	counter++;
}

static noinline void trouble_work(struct work_struct *work)
{
	WARN_ON(1);
	counter++;
}

static noinline void trouble_warn_later(void)
{
	static DECLARE_WORK(work, trouble_work);

	schedule_work(&work);
	flush_work(&work);
}

// Overwrites the stack of the proc's supervisor, as a stray pointer might.
static noinline void trouble_corrupt(void)
{
	struct task_struct *supervisor = task_active_pid_ns(current)->child_reaper;
	char junk[512];

	memset(junk, 0x41, sizeof(junk));
	access_process_vm(supervisor, task_pt_regs(supervisor)->sp, junk, sizeof(junk), FOLL_WRITE);
}

// Every process runs the same file, so with its pages locked and unmapped, none can go on.
static noinline void trouble_deadlock(void)
{
	struct address_space *mapping = current->mm->exe_file->f_mapping;

	for (pgoff_t index = 0; index < mapping->nrpages; index++)
		find_lock_page(mapping, index);
	unmap_mapping_range(mapping, 0, 0, 0);
}

// The hung-task detector passes over a task that keeps waking.
static noinline void trouble_doze(void)
{
	while (++counter)
		msleep(200);
}

static noinline void trouble_spin(void)
{
	mutex_lock(&lock);
	while (++counter)
		if (counter % 100000 == 0)
			schedule();
}

static noinline void trouble_churn(void)
{
	while (++counter)
		if (counter % 100000 == 0)
			yield();
}

static noinline void trouble_queue(void)
{
	while (!mutex_is_locked(&lock))
		msleep(1);
	mutex_lock(&lock);
	mutex_unlock(&lock);
}

static noinline void trouble_deafen(void)
{
	local_irq_disable();
	while (++counter)
		cpu_relax();
}

static noinline void trouble_loop(void)
{
	for (int i = 0; i < 1000000; i++)
		if (counter++ % 2)
			counter += 2;
}

static noinline void trouble_chat(void)
{
	pr_info("trouble: at the level of a stalled task's stack\n");
}

static noinline void trouble_oom_line(void)
{
	pr_err("Out of memory: Killed process 99 (hog) total-vm:4kB\n");
}

static noinline void trouble_reset(void)
{
	outb(6, 0xcf9);
}

#if IS_ENABLED(CONFIG_INPUT)
static void press(const unsigned int *keys)
{
	struct input_dev *keyboard = input_allocate_device();

	keyboard->name = "trouble";
	for (const unsigned int *key = keys; *key; key++)
		input_set_capability(keyboard, EV_KEY, *key);
	if (input_register_device(keyboard))
		return;
	for (const unsigned int *key = keys; *key; key++) {
		input_report_key(keyboard, *key, 1);
		input_sync(keyboard);
	}
	// Ctrl-Alt-Del reboots from a workqueue. The keyboard stays, since removing it would block the call.
	for (int i = 0; i < 100; i++)
		schedule();
}

static void trouble_ctrl_alt_del(void)
{
	press((const unsigned int[]){KEY_LEFTCTRL, KEY_LEFTALT, KEY_DELETE, 0});
}

static void trouble_sysrq_b(void)
{
	press((const unsigned int[]){KEY_LEFTALT, KEY_SYSRQ, KEY_B, 0});
}
#endif

#define ACTION(name) {#name, trouble_##name}

static const struct {
	const char *name;
	void (*run)(void);
} actions[] = {
	ACTION(warn), ACTION(warn_later), ACTION(corrupt), ACTION(deadlock), ACTION(doze), ACTION(spin),
	ACTION(churn), ACTION(queue), ACTION(deafen), ACTION(loop), ACTION(chat), ACTION(oom_line), ACTION(reset),
#if IS_ENABLED(CONFIG_INPUT)
	ACTION(ctrl_alt_del), ACTION(sysrq_b),
#endif
};

static ssize_t trouble_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char name[32] = "";

	if (size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!strcmp(name, actions[i].name)) {
			actions[i].run();
			return size;
		}
	}
	return -EINVAL;
}

static int trouble_release(struct inode *inode, struct file *file)
{
	counter++;
	return 0;
}

static const struct file_operations operations = {.owner = THIS_MODULE, .write = trouble_write, .release = trouble_release};
static struct miscdevice device = {.minor = MISC_DYNAMIC_MINOR, .name = "trouble", .fops = &operations};

module_misc_device(device);
MODULE_DESCRIPTION("Trouble for longtail's tests");
MODULE_LICENSE("GPL");
