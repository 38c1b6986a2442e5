package qemu

import (
	"context"
	"errors"
	"testing"
	"time"

	"longtail/internal/vm"
)

func TestABootEndsAtItsLimit(t *testing.T) {
	g := &Guest{cfg: Config{BootLimit: time.Millisecond}, console: vm.NewConsole(nil)}
	err := g.AwaitBoot(t.Context(), func(context.Context) error { return errors.New("not ready") })
	if failure, ok := errors.AsType[*vm.BootError](err); !ok || !failure.TimedOut || failure.Reason != "after 1ms, not ready" {
		t.Error(err)
	}
}
