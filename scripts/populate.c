// Puts the files that programs work on into a directory or, as a guest's init, into each of the guest's disks.
// A disk's serial number is its type, and after a comma its mount options. See images.sh.
#define _GNU_SOURCE
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool put(const char *path, off_t offset, const char *text, int times)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0644);
	bool written = lseek(fd, offset, SEEK_SET) == offset;
	for (int i = 0; i < times; i++)
		written &= write(fd, text, strlen(text)) > 0;
	return !close(fd) && written;
}

// Only file0 must work: a file system may lack directories, links, holes or attributes.
static bool populate(void)
{
	mkdir("file1", 0755);
	put("file1/file0", 0, "small\n", 1);
	// These push the directory out of its inode.
	for (int i = 0; i < 6; i++) {
		char name[80];
		sprintf(name, "file1/a-name-that-takes-up-room-in-its-directory-%d", i);
		put(name, 0, "", 0);
	}
	for (int i = 0; i < 6; i++)
		put("file3", i * 8192, "a piece between holes\n", 1);
	bool made = put("file0", 0, "some text\n", 150);
	(void)!symlink("file0", "file2");
	(void)!link("file0", "file4");
	static const char large[300] = "large";
	setxattr("file0", "user.a", "small", 5, 0);
	setxattr("file0", "user.b", large, sizeof(large), 0);
	setxattr("file1", "user.a", "small", 5, 0);
	return made;
}

static bool populate_disk(const char *serial_path)
{
	char serial[32] = "", device[32] = "/dev/";
	int fd = open(serial_path, O_RDONLY);
	bool named = read(fd, serial, sizeof(serial) - 1) > 0 && sscanf(serial_path, "/sys/block/%20[^/]", device + strlen(device)) == 1;
	close(fd);
	char *options = serial, *type = strsep(&options, ",");
	bool done = named && !mount(device, "/mnt", type, 0, options) && !chdir("/mnt") && populate() && !chdir("/") && !umount("/mnt");
	if (!done)
		printf("populate: %s, of type %s: %m\n", device, type);
	return done;
}

int main(int argc, char **argv)
{
	if (getpid() != 1)
		return argc != 2 || chdir(argv[1]) || !populate();
	mkdir("/dev", 0755);
	mkdir("/sys", 0755);
	mkdir("/mnt", 0755);
	glob_t disks = {0};
	bool done = !mount("dev", "/dev", "devtmpfs", 0, NULL) && !mount("sys", "/sys", "sysfs", 0, NULL) &&
		    !glob("/sys/block/vd*/serial", 0, NULL, &disks);
	for (size_t i = 0; i < disks.gl_pathc; i++)
		done &= populate_disk(disks.gl_pathv[i]);
	puts(done ? "populate: all done" : "populate: failed");
	fflush(stdout);
	reboot(RB_AUTOBOOT);
}
