package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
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

const replayTime = time.Minute

// BenchmarkFleet has simulated machines find all the programs of the workdir in RECORDED_RUN within a minute,
// against a 'longtail fleet serve'. Each finds them as often as that run did, so many find each
// program at the same time.
func BenchmarkFleet(b *testing.B) {
	if os.Getenv("RECORDED_RUN") == "" {
		b.Skip("set RECORDED_RUN to the workdir of a run, and build bin/longtail")
	}
	store, err := corpus.OpenExisting(os.Getenv("RECORDED_RUN"))
	must(b, err)
	defer store.Close()
	recording, err := findingsOf(store)(0, math.MaxInt32)
	must(b, err)
	var run struct{ Seconds float64 }
	must(b, store.Load("run", &run))
	finds := min(int(float64(len(recording))*replayTime.Seconds()/run.Seconds), len(recording))
	for _, machines := range []int{20, 1000} {
		b.Run(strconv.Itoa(machines), func(b *testing.B) { replay(b, recording, machines, finds) })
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

// simulation is the machines of one replay. They share two cores, so each message is decoded once for them all.
type simulation struct {
	began   time.Time
	decoded sync.Map

	mu   sync.Mutex
	lags []time.Duration
	// edges counts each machine's.
	edges []int
}

// delivery is a batch of news: when each of its programs was found, and how many new edges they have.
type delivery struct {
	found []time.Duration
	edges int
}

func (s *simulation) receiver(link *Link, machine int, seen map[uint32]bool) func(batch) error {
	return func(b batch) error {
		for _, message := range b.messages {
			meta, _ := message.Metadata()
			decode, _ := s.decoded.LoadOrStore(meta.Sequence.Stream, sync.OnceValue(func() (d delivery) {
				var programs []program
				link.read(message, &programs)
				for _, p := range programs {
					after, _ := time.ParseDuration(strings.Fields(p.Setting)[1])
					d.found = append(d.found, after)
					d.edges += countNew(seen, p.Edges)
				}
				return d
			}))
			d, now := decode.(func() delivery)(), time.Since(s.began)
			s.mu.Lock()
			s.edges[machine] += d.edges
			for _, found := range d.found {
				s.lags = append(s.lags, now-found)
			}
			s.mu.Unlock()
		}
		return nil
	}
}

func countNew(seen map[uint32]bool, edges []uint32) int {
	before := len(seen)
	for _, edge := range edges {
		seen[edge] = true
	}
	return len(seen) - before
}

// findsOf returns what a machine finds: in each of so many steps, one of the programs that are due then.
// Phase is how far into its step it does so.
func findsOf(recording []fuzz.Shared, machine, steps int, phase float64) (own []fuzz.Shared, times []time.Duration) {
	for step := range steps {
		due := recording[len(recording)*step/steps : len(recording)*(step+1)/steps]
		found := due[machine%len(due)]
		found.ID = int64(step + 1)
		times = append(times, time.Duration((float64(step)+phase)/float64(steps)*float64(replayTime)))
		// The setting carries the time of the find, and makes each machine's message its own.
		found.Setting = fmt.Sprint(machine, " ", times[step])
		own = append(own, found)
	}
	return own, times
}

func replay(b *testing.B, recording []fuzz.Shared, machines, finds int) {
	access, server := startServer(b)
	self, _ := procfs.Self()
	var links []*Link
	for range machines {
		links = append(links, connect(b, access))
	}
	serverBefore, _ := server.Stat()
	selfBefore, _ := self.Stat()
	// They have all joined by then.
	s := &simulation{began: time.Now().Add(5 * time.Second), edges: make([]int, machines)}
	all, seen, rnd := map[uint32]bool{}, map[uint32]bool{}, rand.New(rand.NewPCG(1, 0))
	for i, link := range links {
		own, times := findsOf(recording, i, finds, rnd.Float64())
		for _, found := range own {
			countNew(all, found.Signals[0].Edges)
		}
		store := &memory{}
		out := &sender{Link: link, store: store, group: "all", findings: func(after int64, _ int) ([]fuzz.Shared, error) {
			due, _ := slices.BinarySearch(times, time.Since(s.began))
			return own[min(int(after), due):due], nil
		}}
		others := &otherGroups{link, store, subjectOf("all"), nil, map[string]uint64{}}
		every := func(interval time.Duration, step func(context.Context) error) {
			// Real machines do not tick in step.
			phase := time.Duration(rnd.Int64N(int64(interval) + 1))
			background(b, func(ctx context.Context) {
				time.Sleep(phase)
				link.repeat(ctx, "simulating", interval, step)
			})
		}
		every(sendInterval, out.send)
		every(otherGroupsInterval, others.receive)
		every(0, func(ctx context.Context) error {
			return link.resume(ctx, store, feed{stream: newsStream, subject: subjectOf("all")}, s.receiver(link, i, seen))
		})
		every(heartbeatInterval, func(ctx context.Context) error {
			return link.put(ctx, machineBucket, strconv.Itoa(i), campaign.Machine{State: "fuzzing"})
		})
	}
	time.Sleep(time.Until(s.began) + replayTime)
	await(b, "every machine to have every edge", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return slices.Min(s.edges) == len(all) && slices.Max(s.edges) == len(all)
	})
	seconds := time.Since(s.began).Seconds()
	serverAfter, _ := server.Stat()
	selfAfter, _ := self.Stat()
	var bytes uint64
	for _, link := range links {
		bytes += link.conn.Stats().InBytes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lags := slices.Sorted(slices.Values(s.lags))
	for unit, value := range map[string]float64{
		"found/s": float64(machines*finds) / seconds, "new/s": float64(len(lags)/machines) / seconds,
		"MB/s": float64(bytes) / 1e6 / seconds, "edges-on-each": float64(len(all)),
		"s-median-lag": lags[len(lags)/2].Seconds(), "s-p99-lag": lags[len(lags)*99/100].Seconds(), "ns/op": 0,
		"server-cores":   (serverAfter.CPUTime() - serverBefore.CPUTime()) / seconds,
		"server-MiB":     float64(serverAfter.ResidentMemory() >> 20),
		"machines-cores": (selfAfter.CPUTime() - selfBefore.CPUTime()) / seconds,
	} {
		b.ReportMetric(value, unit)
	}
}
