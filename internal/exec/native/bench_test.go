package native

import (
	"sync"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/testenv"
)

// BenchmarkPrograms shows what each kind of reset costs a guest.
func BenchmarkPrograms(b *testing.B) {
	g := startGuest(b, guestConfig(b), 1)
	for _, c := range []struct{ name, text string }{
		{"nothing", `getpid()`},
		{"descriptors", `pipe(&AUTO={0x0, 0x0})`},
		{"files", `mkdir(&AUTO='./file0\x00', 0x1ff)`},
		{"memory", `mprotect(&(0x7f0000ffc000/0x1000)=nil, AUTO, 0x1)`},
		{"blocked", "pause()\ngetpid()"},
		{"worker", `setgid(0x0)`},
		{"fork server", `mseal(&(0x7f0000ffc000/0x1000)=nil, AUTO, 0x0)`},
		{"mounts", `mount$new(&AUTO='none\x00', &AUTO='.\x00', &AUTO='tmpfs\x00', 0x0, 0x0)`},
		{"network", "r0 = socket$inet_udp(AUTO, 0x2, 0x0)\nioctl$SIOCSIFFLAGS(r0, AUTO, &AUTO={'lo\\x00', 0x0})"},
	} {
		p := testenv.Parse(b, testenv.Builtin(b).Target, c.text)
		b.Run(c.name, func(b *testing.B) {
			var running sync.WaitGroup
			running.Add(b.N)
			for range b.N {
				g.queue.Submit(&exec.Request{
					Prog: p, Collect: exec.CollectCoverage, Done: func(*exec.Result) { running.Done() },
				})
			}
			running.Wait()
		})
	}
}
