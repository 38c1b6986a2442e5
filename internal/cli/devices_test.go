package cli

import (
	"testing"

	"longtail/internal/testenv"
)

func TestCompatFuzzesThe32BitCalls(t *testing.T) {
	t.Parallel()
	workdir, flags := t.TempDir(), []string{"--compat", "--enable", "pipe2,writev,fcntl,ioctl", "--vms", "1"}
	longtail(t, append([]string{
		"fuzz", "--workdir", workdir, "--kernel", testenv.DebugKernel(t).Image, "--max-execs", "500",
	}, flags...)...).exits(0)
	longtail(t, "cover", "--workdir", workdir, "fs/ioctl.c").exits(0, "compat_sys_ioctl")
	longtail(t, append([]string{"fuzz", "--workdir", workdir, "--kernel", testenv.Kernel(t, false).Image},
		flags...)...).exits(1, "CONFIG_IA32_EMULATION")
}
