package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"longtail/internal/testenv"
)

func isDrill() bool { return os.Getenv("LONGTAIL_DRILLS") != "" }

// host is a network namespace whose one link leads to the test's own switch, with a longtail in it.
type host struct {
	*process
	namespace, port, address, workdir string
	args                              []string
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	if output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v\n%s", fmt.Sprintf(format, args...), err, output)
	}
}

func newNetwork(t *testing.T, count int) (network string, hosts []*host) {
	network = fmt.Sprint("longtail", os.Getpid())
	add := func(name string) {
		ip(t, "netns add %s", name)
		t.Cleanup(func() { ip(t, "netns delete %s", name) })
		ip(t, "-n %s link set lo up", name)
	}
	add(network)
	ip(t, "-n %s link add switch up type bridge", network)
	for i := range count {
		h := &host{
			namespace: fmt.Sprint(network, "-", i), port: fmt.Sprint("port", i), address: fmt.Sprint("10.99.0.", i+1),
			workdir: t.TempDir(),
		}
		add(h.namespace)
		ip(t, "-n %s link add %s up master switch type veth peer name eth0 netns %s", network, h.port, h.namespace)
		ip(t, "-n %s address add %s/24 dev eth0", h.namespace, h.address)
		ip(t, "-n %s link set eth0 up", h.namespace)
		hosts = append(hosts, h)
	}
	return network, hosts
}

func (h *host) boot(t *testing.T) {
	h.process = longtail(t, append(h.args, "--workdir", h.workdir)...)
	h.Path, _ = exec.LookPath("ip")
	h.Args = append([]string{"ip", "netns", "exec", h.namespace}, h.Args...)
	h.start()
}

func (h *host) kill() {
	_ = h.Process.Kill()
	h.exits(-1)
}

// Dial connects from inside the namespace, on a thread that ends with its goroutine.
func (h *host) Dial(network, address string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var namespace *os.File
		namespace, err = os.Open("/run/netns/" + h.namespace)
		if err != nil {
			return
		}
		defer namespace.Close()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			conn, err = net.Dial(network, address)
		}
	}()
	<-done
	return conn, err
}

func TestDrillAFleetOutlastsKillsAndAPartition(t *testing.T) {
	if !isDrill() || os.Geteuid() != 0 {
		t.Skip("'make drills' runs it, as root")
	}
	testenv.Kernel(t, false)
	began := time.Now()
	note := func(what string) { t.Logf("%3.0f s: %s", time.Since(began).Seconds(), what) }
	key, flags := filepath.Join(t.TempDir(), "key"), trapFlags(t)
	longtail(t, "fleet", "key", key).exits(0)
	network, hosts := newNetwork(t, 6)
	servers, machines := hosts[:3], hosts[3:]
	for i, h := range servers {
		h.args = []string{"fleet", "serve", "--key", key, "--json", "--listen", "0.0.0.0:4222", "--cluster",
			"0.0.0.0:6222",
			"--peers", servers[(i+1)%3].address + ":6222," + servers[(i+2)%3].address + ":6222"}
		h.boot(t)
	}
	for _, h := range servers {
		h.awaitFleet()
		// It trusts any server, so the refusal is the server's.
		conn, err := nats.Connect(h.address, nats.SetCustomDialer(machines[0]),
			nats.Secure(&tls.Config{InsecureSkipVerify: true}))
		conn.Close()
		if err == nil || !strings.Contains(err.Error(), "tls") {
			t.Fatal("without credentials:", err)
		}
	}
	note("three servers are up, and refuse a client without the key")
	for i, h := range machines {
		// Each is told of one server, and learns of the others from it.
		h.args = slices.Concat([]string{
			"fleet", "join", servers[i].address, "--key", key, "--repro-share", "100",
		}, flags)
		h.boot(t)
	}
	servers[0].await("three machines", func() bool { return len(statusOf(t, servers[0].workdir).Machines) == 3 })

	provoke(t, machines[0].workdir, "BUG")
	busy := -1
	machines[0].await("a reproduction", func() bool {
		busy = slices.IndexFunc(machines, func(h *host) bool {
			return strings.Contains(h.stderr.String(), "minimising calls")
		})
		return busy >= 0
	})
	machines[busy].kill()
	// It is the server of a machine that lives on.
	down := servers[(busy+1)%3]
	down.kill()
	witness := servers[busy]
	note("killed a server, and a machine in the middle of a reproduction")
	witness.awaitLog("reproduced")
	note("another machine has reproduced the crash")
	machines[busy].boot(t)

	away := machines[(busy+2)%3]
	ip(t, "-n %s link set %s nomaster", network, away.port)
	away.awaitLog("cut off from the fleet")
	execs := statusOf(t, away.workdir).Execs
	provoke(t, away.workdir, "WARNING")
	away.awaitLog("lkdtm_WARNING")
	away.await("fuzzing while cut off, and to be missed", func() bool {
		return statusOf(t, away.workdir).Execs > execs+500 &&
			strings.Contains(fmt.Sprint(statusOf(t, witness.workdir).Machines), "silent")
	})
	if crashIn(witness.workdir, "lkdtm_WARNING").Count > 0 {
		t.Fatal("the partition leaks")
	}
	note("a machine that is cut off has fuzzed on, and found a crash")

	want := edgesIn(t, machines[0].workdir, machines[1].workdir, machines[2].workdir)
	for _, h := range hosts {
		t.Logf("%s has %d of the %d edges", h.address, len(edgesIn(t, h.workdir)), len(want))
	}
	ip(t, "-n %s link set %s master switch", network, away.port)
	down.boot(t)
	for _, h := range hosts {
		h.await("all edges at "+h.address, func() bool { return holdsAll(edgesIn(t, h.workdir), want) })
	}
	for _, h := range servers {
		h.await("both crashes at "+h.address, func() bool {
			return crashIn(h.workdir, "lkdtm_BUG").Reproduced && crashIn(h.workdir, "lkdtm_WARNING").Read("log0") != ""
		})
	}
	note("healed: all six have every edge, and all servers both crashes")
	for _, h := range slices.Backward(hosts) {
		h.interrupt()
		longtail(t, "corpus", "check", "--workdir", h.workdir).exits(0)
	}
}
