package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/seed/intake"
	"longtail/internal/testenv"
)

// Only a seed opens the file, so a test says when and where a crash happens.
const trapDescription = `openat$trap(dir const[0], path ptr[in, string["/sys/kernel/debug/provoke-crash/DIRECT"]], flags const[1], mode const[0]) fd (no_generate)`

func trapFlags(t *testing.T) []string {
	return []string{
		"--accel", "tcg", "--vms", "1", "--json", "--descriptions",
		"builtin," + writeFile(t, "trap.txt", trapDescription), "--enable", "openat$trap," + seedingCalls,
	}
}

// provoke gives a run the seed for one of LKDTM's crashes.
func provoke(t *testing.T, workdir, kind string) {
	text := `r0 = openat$trap(0, &AUTO='/sys/kernel/debug/provoke-crash/DIRECT\x00', 1, 0)` + "\nwrite(r0, &AUTO='" +
		kind + "', AUTO)\n"
	dir := filepath.Join(workdir, intake.DirName)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, kind), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func findingsIn(t *testing.T, workdir string) []corpus.Finding {
	found, err := readStore(workdir, func(store *corpus.Store) ([]corpus.Finding, error) {
		return store.Findings(0, 1<<30)
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func statusOf(t *testing.T, workdir string) *campaign.Status {
	view, err := campaign.OpenView(workdir, campaign.KernelChoice{})
	if err != nil {
		t.Fatal(err)
	}
	defer view.Close()
	status, err := view.Status()
	if err != nil {
		t.Fatal(err)
	}
	return status
}

func crashIn(workdir, title string) crash.Crash {
	saved, _ := crash.NewStore(workdir).Find(title)
	return saved
}

func (p *process) awaitFleet() (said struct{ Address, URL string }) {
	p.t.Helper()
	p.await("the fleet's address", func() bool { return json.Unmarshal([]byte(p.stdout.String()), &said) == nil })
	return said
}

func TestAFleetOfTwoKernels(t *testing.T) {
	t.Parallel()
	kernel, other := testenv.Kernel(t, false).Image, testenv.Kernel(t, true).Image
	center, first, second, flags := t.TempDir(), t.TempDir(), t.TempDir(), trapFlags(t)
	server := longtail(t, "fleet", "serve", "--listen", ":0", "--workdir", center, "--kernel", kernel, "--json").start()
	said := server.awaitFleet()

	// The first machine leaves before its crash is reproduced.
	provoke(t, first, "BUG")
	p := longtail(t, slices.Concat([]string{
		"fleet", "join", said.Address, "--name", "finder", "--workdir", first, "--repro-share", "0",
	}, flags)...).start()
	p.awaitLog("new crash")
	p.await("a corpus", func() bool { return len(findingsIn(t, first)) > 20 })
	p.interrupt()

	var summary campaign.Summary
	p = longtail(t, slices.Concat([]string{
		"fuzz", "--fleet", said.Address, "--fleet-name", "helper", "--workdir", second,
	}, flags)...).start()
	server.awaitLog("reproduced")
	p.interrupt().decode(&summary)
	if summary.Reproduced != 1 {
		t.Errorf("%+v", summary)
	}
	if saved := crashIn(center, "lkdtm_BUG"); saved.Count != 1 || saved.Read("machine") != "finder\n" ||
		saved.Read(crash.ReproCFile) == "" {
		t.Errorf("%+v", saved)
	}
	if want, got := edgesIn(t, first), edgesIn(t, second); !holdsAll(got, want) || !holdsAll(edgesIn(t, center), want) {
		t.Errorf("%d edges became %d", len(want), len(got))
	}

	third := t.TempDir()
	p = longtail(t, slices.Concat([]string{
		"fleet", "join", said.Address, "--name", "newer", "--workdir", third, "--kernel", other,
	}, flags)...).start()
	p.awaitLog("fuzzing")
	p.await("a program to be retriaged, and the dashboard to show three machines", func() bool {
		theirs := findingsIn(t, first)[0].Kernel
		return len(statusOf(t, center).Machines) == 3 &&
			slices.ContainsFunc(findingsIn(t, third), func(f corpus.Finding) bool {
				return f.Received && f.Kernel != theirs
			})
	})
	b := newBrowser(t)
	b.open(said.URL, "Machines", "finder", "stopped", "newer", "lkdtm_BUG")
	b.checkThemes("fleet")
	// Which calls have been stored by now is up to chance.
	storedCall := regexp.MustCompile(`(\w+)[$(]`).FindStringSubmatch(findingsIn(t, center)[0].Text)[1]
	b.open(said.URL+"/corpus?q="+storedCall, ".prog")
	b.open(said.URL+"/coverage/fs/pipe.c", "pipe_write")
	p.await("the machines' details", func() bool { return statusOf(t, center).GuestSeconds["reproducing"] > 0 })
	b.open(said.URL+"/calls?q=pipe", "succeeded")
	b.open(said.URL+"/executions", "reproducing crashes", "makes a new program")
	p.interrupt()
	server.interrupt()
	if strings.Count(server.stderr.String(), "new crash") != 1 {
		t.Error(server.stderr.String())
	}
}

func edgesIn(t *testing.T, workdirs ...string) map[uint32]bool {
	edges := map[uint32]bool{}
	for _, workdir := range workdirs {
		for _, found := range findingsIn(t, workdir) {
			for _, edge := range found.Signals[0].Edges {
				edges[edge] = true
			}
		}
	}
	return edges
}

func holdsAll(edges, wanted map[uint32]bool) bool {
	for edge := range wanted {
		if !edges[edge] {
			return false
		}
	}
	return len(wanted) > 0
}

func TestFleetFlagsAreChecked(t *testing.T) {
	workdir, key := t.TempDir(), filepath.Join(t.TempDir(), "key")
	longtail(t, "fleet", "key", key).exits(0)
	longtail(t, "fleet", "key", key).exits(1, "would lock out")
	if info, _ := os.Stat(key); info.Mode().Perm() != 0o600 {
		t.Error(info.Mode())
	}
	longtail(t, "fleet", "join", "192.0.2.1").exits(2, "takes credentials")
	longtail(t, "fleet", "join", "localhost", "--name", "a.b").exits(2, "letters, digits")
	longtail(t, "fleet", "join", "localhost", "--key", writeFile(t, "key", "hello")).exits(1, "is no fleet key")
	longtail(t, "fleet", "serve", "--workdir", workdir, "--cluster", ":6222").exits(2, "--peers")
	longtail(t, "fleet", "serve", "--workdir", workdir, "--cluster", ":6222", "--peers", "192.0.2.1:6222").exits(2,
		"the same --key")
	server := longtail(t, "fleet", "serve", "--workdir", workdir, "--listen", ":0", "--key", key, "--json").start()
	address := server.awaitFleet().Address
	longtail(t, "fleet", "join", address, "--workdir", t.TempDir()).exits(1, "the fleet's key")
	longtail(t, "fleet", "serve", "--workdir", t.TempDir(), "--listen", address).exits(1, "address already in use")
	server.interrupt()
	longtail(t, "fuzz", "--config", writeConfig(t, object{
		"hub_client": "ours", "name": "theirs", "hub_addr": "hub",
	})).exits(1, "hub_addr:", "hub_key:", "starts with hub_client")
}
