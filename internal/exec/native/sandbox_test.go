package native

import (
	"fmt"
	"strings"
	"testing"

	"longtail/internal/exec"
)

// powers tries a file, a device, a packet socket, a virtual device, a mount, the first network and its own environment.
func powers(sandbox string) effect {
	outcomes := map[string][]any{
		"none":      {"ok", "ok", "ok", "ok"},
		"setuid":    {"EACCES", "EPERM", "EPERM", "EPERM"},
		"namespace": {"EACCES", "ok", "ok", "EPERM"},
	}
	return effect{sandbox, fmt.Sprintf(`
		mkdirat(`+cwd+`, &AUTO='d\x00', AUTO) => ok
		openat(0, &AUTO='/dev/loop0\x00', 2) => %s
		socket(0x11, 3, 0) => %s
		r0 = socket(2, 2, 0) => ok
		ioctl(r0, `+ifreq("veth0")+`) => ok
		mount(&AUTO='x\x00', &AUTO='d\x00', &AUTO='tmpfs\x00', 0, 0) => %s
		syz_init_net_socket(0x10, 3, 0x10) => %s
		syz_open_procfs(0, &AUTO='environ\x00') => ok`, outcomes[sandbox]...)}
}

func TestSandboxes(t *testing.T) {
	g, target := startGuest(t, guestConfig(t), 1), looseTarget(t, "amd64")
	for _, sandbox := range strings.Fields("setuid setuid namespace namespace none namespace setuid none") {
		p, want := powers(sandbox).parse(t, target)
		result := g.do(t, exec.Request{Prog: p, Sandbox: sandbox, Collect: exec.CollectCoverage})
		if got := strings.ReplaceAll(outcomes(result), "~", ""); got != want || len(result.Calls[0].Trace) == 0 {
			t.Errorf("%s:\n got %s\nwant %s", sandbox, got, want)
		}
	}
}

func TestSandboxesInC(t *testing.T) {
	for _, sandbox := range []string{"setuid", "namespace"} {
		t.Run(sandbox, func(t *testing.T) {
			t.Parallel()
			checkEffectsInC(t, guestConfig(t), looseTarget(t, "amd64"), []effect{powers(sandbox)}, sandbox)
		})
	}
}
