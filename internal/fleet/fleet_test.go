package fleet

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/fleet/broker"
	"longtail/internal/fuzz"
)

var quiet = slog.New(slog.DiscardHandler)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// await polls with a deadline that only a hang can reach.
func await(tb testing.TB, what string, happened func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("still waiting for", what)
		}
	}
}

func startBroker(tb testing.TB, dir, address string, key *tls.Config) *broker.Broker {
	b, err := broker.Start(tb.Context(), broker.Config{Name: "s", Dir: dir, Listen: address, TLS: key, Log: quiet})
	must(tb, err)
	tb.Cleanup(b.Close)
	return b
}

func connect(tb testing.TB, access Access) *Link {
	link, err := Connect(access, "test", quiet)
	must(tb, err)
	tb.Cleanup(link.Close)
	return link
}

func at(b *broker.Broker) Access { return Access{Servers: []string{b.Addr().String()}} }

func newFleet(tb testing.TB) *broker.Broker {
	b := startBroker(tb, tb.TempDir(), ":0", nil)
	must(tb, connect(tb, at(b)).Prepare(tb.Context(), 0))
	return b
}

func openWorkdir(t *testing.T) (*campaign.Campaign, string) {
	workdir := t.TempDir()
	c, err := campaign.Open(t.Context(), workdir, quiet)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c, workdir
}

func background(tb testing.TB, work func(context.Context)) {
	var done sync.WaitGroup
	done.Go(func() { work(tb.Context()) })
	tb.Cleanup(done.Wait)
}

func startMirror(t *testing.T, access Access) (*campaign.Campaign, string) {
	into, workdir := openWorkdir(t)
	link := connect(t, access)
	background(t, func(ctx context.Context) { _ = link.Mirror(ctx, into, 0, func() {}) })
	return into, workdir
}

func findingsOf(store *corpus.Store) Findings {
	return func(after int64, limit int) (shared []fuzz.Shared, err error) {
		found, err := store.Findings(after, limit)
		for _, each := range found {
			shared = append(shared, fuzz.Shared{Finding: each})
		}
		return shared, err
	}
}

func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestProgramsOutlastAServersRestart(t *testing.T) {
	dir := t.TempDir()
	b := startBroker(t, dir, ":0", nil)
	access := at(b)
	mirror, _ := startMirror(t, access)
	machine, _ := openWorkdir(t)
	link := connect(t, access)
	out := &sender{Link: link, store: machine.Store(), findings: findingsOf(machine.Store())}
	background(t, func(ctx context.Context) { link.repeat(ctx, "sending", 10*time.Millisecond, out.send) })
	var want []string
	find := func(text string, edge int, arrives bool) {
		must(t, machine.Store().Add("k",
			corpus.Record{Text: text, Signals: []corpus.Signal{{Edges: []uint32{uint32(edge)}}}}))
		if arrives {
			want = append(want, text)
		}
	}
	arrived := func() bool { texts, _ := mirror.Store().Texts(); return slices.Equal(texts, want) }
	find("first", 0, true)
	await(t, "the first program", arrived)

	bomb := packer.EncodeAll(make([]byte, maxUnpacked+1), nil)
	for _, junk := range [][]byte{[]byte("junk"), bomb, packer.EncodeAll([]byte("[1]"), nil)} {
		_, err := link.js.Publish(t.Context(), programSubject, junk)
		must(t, err)
	}
	b.Close()
	find("nothing new", 0, false)
	find(noise(2*maxPacked), 1, false)
	for i := range 3 * batchSize {
		find(fmt.Sprint("while away ", i), 2+i, true)
	}
	startBroker(t, dir, access.Servers[0], nil)
	await(t, "the rest", arrived)
}

func TestTwoMachinesCrashesBecomeOne(t *testing.T) {
	access := at(newFleet(t))
	mirror, _ := startMirror(t, access)
	const title = "WARNING in twice"
	for i, name := range []string{"a", "b"} {
		m := connect(t, access).Join(name)
		m.run, _ = openWorkdir(t)
		var saved crash.Crash
		for range i + 1 {
			var err error
			saved, err = m.run.Crashes().Add(&crash.Report{Title: title, Text: "report"},
				"programs "+noise(3*maxPacked)+" console", 0)
			must(t, err)
		}
		must(t, saved.Write([2]string{crash.ReproFile, "getpid() # " + name}))
		must(t, m.tellCrashes(t.Context()))
		must(t, m.put(t.Context(), crashBucket, foundPart+".hostile",
			part{Title: "../x", Files: map[string]string{"../../escaped": "x", "log0": "x"}}))
	}
	var got crash.Crash
	await(t, "three sightings", func() bool {
		got, _ = mirror.Crashes().Get(crash.ID(title))
		return got.Count == 3 && got.Reproduced
	})
	if log := got.Read("log0"); !strings.HasPrefix(log, "programs ") || !strings.HasSuffix(log, " console") ||
		!strings.Contains(log, "machine a has all of it") ||
		got.Read(crash.ReproFile) != "getpid() # a" {
		t.Errorf("%.100s\n%s", log, got.Read(crash.ReproFile))
	}
	if _, err := os.Stat(got.Path("../../escaped")); err == nil {
		t.Error("a message chose its file's name")
	}
}

func TestEachCallHasOneMachine(t *testing.T) {
	b := newFleet(t)
	var members []*Member
	var all sync.WaitGroup
	won := make([][]string, 4)
	for i := range won {
		m := connect(t, at(b)).Join(fmt.Sprint(i))
		members = append(members, m)
		all.Go(func() {
			for call := range 30 {
				if name := fmt.Sprint("ioctl$N", (call+7*i)%30); m.Claim(t.Context(), name) {
					won[i] = append(won[i], name)
				}
			}
		})
	}
	all.Wait()
	if calls := slices.Sorted(slices.Values(slices.Concat(won...))); len(calls) != 30 ||
		len(slices.Compact(calls)) != 30 {
		t.Error(won)
	}
	for i, m := range members {
		if len(won[i]) > 0 && !m.Claim(t.Context(), won[i][0]) {
			t.Error("a machine has lost its own call")
		}
	}
	b.Close()
	if members[0].Claim(t.Context(), "other") {
		t.Error("a machine that is cut off has taken a call")
	}
}
