package guests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

const consoleLinesShown = 15

// explain words a failed boot with its cause, the end of the console, and what to try.
func (l *Launcher) explain(failure *vm.BootError) error {
	var text strings.Builder
	lines := strings.Split(strings.TrimSpace(failure.Console), "\n")
	first := max(len(lines)-consoleLinesShown, 0)
	if report := crash.Parse(failure.Console); report != nil && failure.Reason == "" {
		fmt.Fprintf(&text, "the kernel %s crashed while booting: %s", cmp.Or(l.Kernel, l.Image), report.Title)
		first = max(slices.IndexFunc(lines, crash.Starts)-2, 0)
	} else {
		fmt.Fprintf(&text, "%s: %s", cmp.Or(l.Kernel, l.Image), diag.Printable(failure.Error()))
	}
	if failure.Console != "" {
		text.WriteString("\nIts console said:")
		for _, line := range lines[first:min(first+consoleLinesShown, len(lines))] {
			text.WriteString("\n    " + diag.Printable(line))
		}
	}
	var missing []string
	if config, err := kernel.ReadConfig(l.Kernel); err == nil {
		for _, problem := range kernel.Check(config) {
			if problem.Required {
				missing = append(missing, problem.Option)
			}
		}
	}
	if l.Image != "" {
		text.WriteString(
			"\nThe kernel needs drivers for the disk and the network card: check root= in vm.cmdline, vm.image_device and vm.network_device.")
	} else if len(missing) > 0 {
		fmt.Fprintf(&text, "\nRebuild it with %s; 'longtail kernel check' says why.", strings.Join(missing, " "))
	} else {
		text.WriteString(
			"\nCheck its options with 'longtail kernel check', check --cmdline, try more --memory, or leave out --kernel for the default kernel.")
	}
	return bootFailure(text.String())
}

// ErrNoBoot marks the error of a guest that has not come up.
var ErrNoBoot = errors.New("the guest did not boot")

type bootFailure string

func (f bootFailure) Error() string { return string(f) }

func (bootFailure) Unwrap() error { return ErrNoBoot }
