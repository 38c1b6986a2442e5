package native

import (
	"fmt"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestNoImageOutlivesItsProgram(t *testing.T) {
	g, target := startGuest(t, guestConfig(t), 1), testenv.Builtin(t).Target
	run := func(text string) exec.Result {
		p, err := target.Parse(text, prog.Trusted)
		if err != nil {
			t.Fatal(err)
		}
		return g.do(t, exec.Request{Prog: p, Collect: exec.CollectCoverage})
	}
	mount := func(dir string) string {
		return fmt.Sprintf(`syz_mount_image$ext4(&AUTO='ext4\x00', &AUTO='%s\x00', 0, &AUTO={[], 0}, 1, AUTO, %s)`+"\n",
			dir, image("syz_mount_image$ext4"))
	}
	const mkdir = `mkdir(&AUTO='./d\x00', 0x1ff)` + "\n"
	// LOOP_GET_STATUS64 fails on a device that has no image.
	const isGone = mkdir + `r0 = openat(0, &AUTO='/dev/loop64\x00', 0, 0)
		ioctl$LOOP_GET_STATUS64(r0, AUTO, &AUTO)`
	for _, c := range []struct {
		name, text string
		// An unmount that the worker does itself is traced.
		isTraced bool
	}{
		{"in the working directory", mount("./d"), true},
		{"with a file open", mount("./d") + `creat(&AUTO='./new\x00', 0x1ff)`, true},
		{"with partitions", "syz_read_part_table$table(AUTO, " + image("syz_read_part_table$table") + ")", true},
		{"over the working directory", mount("."), false},
		{"further down", mkdir + mount("./d/e"), false},
		{"from another directory", mkdir + `chdir(&AUTO='./d\x00')` + "\n" + mount("./d"), false},
		{"by a user who cannot unmount", mount("./d") + "setuid(0x3e8)", false},
		{"by a program that dies", mount("./d") + "exit_group(0)", false},
	} {
		result := run(c.text)
		if isTraced := len(result.Trace) > 10000; isTraced != c.isTraced {
			t.Errorf("%s: %s, and then %d blocks", c.name, outcomes(result), len(result.Trace))
		}
		if got := outcomes(run(isGone)); got != "ok ok ENXIO" {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}
