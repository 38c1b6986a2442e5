package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/fuzz"
)

// memory stands in for a simulated machine's database.
type memory struct{ sync.Map }

func (m *memory) Save(key string, value any) error {
	text, err := json.Marshal(value)
	m.Store(key, text)
	return err
}

func (m *memory) Load(key string, value any) error {
	if text, ok := m.Map.Load(key); ok {
		return json.Unmarshal(text.([]byte), value)
	}
	return nil
}

// replayed is one of a recorded run's findings, and how long after its start that came.
type replayed struct {
	fuzz.Shared
	after time.Duration
}

func readRecording(b *testing.B, workdir string) (all []replayed) {
	store, err := corpus.OpenExisting(workdir)
	must(b, err)
	defer store.Close()
	found, err := findingsOf(store)(0, math.MaxInt32)
	must(b, err)
	var began time.Time
	for _, each := range found {
		p, _ := store.Program(corpus.Hash(each.Text))
		began = cmp.Or(began, p.Added)
		all = append(all, replayed{each, p.Added.Sub(began)})
	}
	slices.SortStableFunc(all, func(a, b replayed) int { return cmp.Compare(a.after, b.after) })
	return all
}

const replayTime = time.Minute

// BenchmarkFleet has machines replay the findings of the workdir in RECORDED_RUN at their recorded
// pace, each from another point in it, against a 'longtail fleet serve'. All get all, as real ones do.
func BenchmarkFleet(b *testing.B) {
	if os.Getenv("RECORDED_RUN") == "" {
		b.Skip("set RECORDED_RUN to the workdir of a run, and build bin/longtail")
	}
	recording := readRecording(b, os.Getenv("RECORDED_RUN"))
	for _, machines := range []int{20, 100, 200} {
		b.Run(strconv.Itoa(machines), func(b *testing.B) { replay(b, recording, machines) })
	}
}

func startServer(b *testing.B) (Access, procfs.Proc) {
	cmd := exec.CommandContext(b.Context(), "../../bin/longtail", "fleet", "serve", "--listen", "127.0.0.1:0",
		"--workdir", b.TempDir(), "--json")
	out, err := cmd.StdoutPipe()
	must(b, cmp.Or(err, cmd.Start()))
	b.Cleanup(func() { _ = cmd.Wait() })
	var said struct{ Address string }
	must(b, json.NewDecoder(out).Decode(&said))
	process, err := procfs.NewProc(cmd.Process.Pid)
	must(b, err)
	return Access{Servers: []string{said.Address}}, process
}

func replay(b *testing.B, recording []replayed, machines int) {
	access, server := startServer(b)
	self, _ := procfs.Self()
	var links []*Link
	for range machines {
		links = append(links, connect(b, access))
	}
	var mu sync.Mutex
	var lags []time.Duration
	var published int
	var delivered atomic.Int64
	serverBefore, _ := server.Stat()
	selfBefore, _ := self.Stat()
	began := time.Now().Add(sendInterval)
	for i, link := range links {
		start := (recording[len(recording)-1].after - replayTime) * time.Duration(i) / time.Duration(machines)
		var own []replayed
		for _, r := range recording {
			r.after -= start
			if r.after >= 0 && r.after < replayTime {
				// The setting carries the time of the find, and makes each machine's message its own.
				r.ID = int64(len(own) + 1)
				r.Setting = fmt.Sprint(i, " ", r.after)
				own = append(own, r)
			}
		}
		published += len(own)
		store := &memory{}
		out := &sender{Link: link, store: store, findings: func(after int64, limit int) (due []fuzz.Shared, err error) {
			for _, r := range own[after:] {
				if len(due) < limit && time.Since(began) >= r.after {
					due = append(due, r.Shared)
				}
			}
			return due, nil
		}}
		receive := func(found []fuzz.Shared, _ uint64) error {
			mu.Lock()
			defer mu.Unlock()
			for _, s := range found {
				after, _ := time.ParseDuration(strings.Fields(s.Setting)[1])
				lags = append(lags, time.Since(began)-after)
			}
			delivered.Add(int64(len(found)))
			return nil
		}
		// Real machines do not tick in step.
		phase := sendInterval * time.Duration(i) / time.Duration(machines)
		background(b, func(ctx context.Context) {
			time.Sleep(phase)
			link.repeat(ctx, "sending", sendInterval, out.send)
		})
		background(b, func(ctx context.Context) {
			link.repeat(ctx, "receiving", 0, func(ctx context.Context) error {
				return link.receivePrograms(ctx, store, receive)
			})
		})
		background(b, func(ctx context.Context) {
			time.Sleep(phase * (heartbeatInterval / sendInterval))
			link.repeat(ctx, "reporting", heartbeatInterval, func(ctx context.Context) error {
				return link.put(ctx, machineBucket, strconv.Itoa(i), campaign.Machine{State: "fuzzing"})
			})
		})
	}
	time.Sleep(replayTime)
	await(b, "every machine to have every program", func() bool {
		return delivered.Load() >= int64(published*machines)
	})
	seconds := time.Since(began).Seconds()
	serverAfter, _ := server.Stat()
	selfAfter, _ := self.Stat()
	var bytes uint64
	for _, link := range links {
		bytes += link.conn.Stats().InBytes
	}
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(lags)
	for unit, value := range map[string]float64{
		"published/s": float64(published) / seconds, "delivered/s": float64(len(lags)) / seconds,
		"MB/s":         float64(bytes) / 1e6 / seconds,
		"s-median-lag": lags[len(lags)/2].Seconds(), "s-p99-lag": lags[len(lags)*99/100].Seconds(), "ns/op": 0,
		"server-cores":   (serverAfter.CPUTime() - serverBefore.CPUTime()) / seconds,
		"server-MiB":     float64(serverAfter.ResidentMemory() >> 20),
		"machines-cores": (selfAfter.CPUTime() - selfBefore.CPUTime()) / seconds,
	} {
		b.ReportMetric(value, unit)
	}
}
