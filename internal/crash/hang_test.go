package crash

import (
	"strings"
	"testing"
)

func TestLoopsInTwoFileSystemsGetTwoTitles(t *testing.T) {
	const mount = " vfs_get_tree path_mount __x64_sys_mount do_syscall_64"
	for stack, want := range map[string]string{
		"romfs_iget romfs_fill_super get_tree_bdev romfs_get_tree" + mount:                  "romfs_get_tree",
		"hfs_mdb_get hfs_fill_super mount_bdev hfs_mount legacy_get_tree" + mount:           "hfs_mount",
		"minix_add_link minix_create lookup_open path_openat __x64_sys_creat do_syscall_64": "minix_create",
		"own_open do_dentry_open vfs_open path_openat __x64_sys_open do_syscall_64":         "own_open",
		"path_mount __x64_sys_mount do_syscall_64":                                          "sys_mount",
	} {
		var lines []string
		for name := range strings.FieldsSeq(stack) {
			lines = append(lines, " "+name+"+0x1/0x10")
		}
		report := spinReport(frames(lines), "")
		if report.Title != "kernel hang in "+want {
			t.Errorf("%s, want %s", report.Title, want)
		}
		for _, other := range []string{"kernel hang in sys_mount", "BUG: soft lockup in sys_mount"} {
			if strings.Contains(stack, "sys_mount") && !report.Matches(other) {
				t.Errorf("%s does not match %s", report.Title, other)
			}
		}
	}
}
