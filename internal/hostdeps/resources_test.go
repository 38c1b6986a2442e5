package hostdeps

import (
	"testing"
	"testing/fstest"
)

func TestTheLimitsOfControlGroups(t *testing.T) {
	for want, files := range map[Resources]map[string]string{
		{64, 65536}: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"},
		{2, 4096}: {
			"proc/self/cgroup": "0::/ci/job\n", "sys/fs/cgroup/ci/job/cpu.max": "250000 100000\n",
			"sys/fs/cgroup/ci/job/memory.max": "max\n", "sys/fs/cgroup/ci/memory.max": "4294967296\n",
		},
		{1, 512}: {
			"proc/self/cgroup":                           "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912\n",
		},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := (Resources{64, 65536}).withinCgroups(root); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
