package guests

import (
	"cmp"
	"context"

	"longtail/internal/exec"
)

// bootFirst tries each accelerator that may work, and leaves Accel at the one that does.
func (l *Launcher) bootFirst(
	ctx context.Context, boot func() (exec.Executor, error),
) (executor exec.Executor, err error) {
	accels, err := l.Accel.Candidates()
	for i, accel := range accels {
		if i > 0 {
			l.log.Warn("the guest did not boot under KVM; trying emulation")
		}
		l.Accel = accel
		l.log.Info("booting", "kernel", cmp.Or(l.Kernel, l.Image), "accel", accel)
		executor, err = boot()
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return executor, err
}
