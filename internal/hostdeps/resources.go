package hostdeps

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Resources is what a process may use of its machine.
type Resources struct{ Cores, MemoryMiB int }

// Available returns this process's, within its affinity and the limits of its control groups.
func Available() Resources {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	whole := Resources{runtime.NumCPU(), int(machine.Totalram * uint64(machine.Unit) >> 20)}
	return whole.withinCgroups(os.DirFS("/"))
}

// withinCgroups reads both versions of the interface. A limit on any group above the process's holds too.
// See the kernel's Documentation/admin-guide/cgroup-v2.rst.
func (r Resources) withinCgroups(root fs.FS) Resources {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for group, last := path.Clean("/"+fields[2]), ""; group != last; group, last = path.Dir(group), group {
			r = r.withinGroup(root, path.Join("sys/fs/cgroup", fields[1], group))
		}
	}
	return r
}

func (r Resources) withinGroup(root fs.FS, dir string) Resources {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, path.Join(dir, name))
		return string(text)
	}
	// "max" and -1 mean no limit.
	for _, text := range []string{read("cpu.max"), read("cpu.cfs_quota_us") + read("cpu.cfs_period_us")} {
		var quota, period int
		if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && period > 0 {
			r.Cores = min(r.Cores, max(quota/period, 1))
		}
	}
	for _, name := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
		if limit, err := strconv.Atoi(strings.TrimSpace(read(name))); err == nil {
			r.MemoryMiB = min(r.MemoryMiB, limit>>20)
		}
	}
	return r
}
