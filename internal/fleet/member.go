package fleet

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/fuzz"
)

// ValidName matches what a machine may be called. The name is part of NATS's subjects.
var ValidName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Member is one run's part in a fleet.
type Member struct {
	*Link
	name string
	run  *campaign.Campaign
	// behind and behindOthers count the batches that wait, of its own group and of others.
	behind, behindOthers atomic.Uint64
	// reported is the last of the heartbeats.
	reported campaign.Machine

	telling sync.Mutex
	toldTo  string
	told    map[string]*told

	// taken holds the calls that another machine had, and when.
	taken map[string]time.Time
}

// Join returns the member of this name, which does nothing before Run.
func (l *Link) Join(name string) *Member {
	return &Member{Link: l, name: name, taken: map[string]time.Time{}}
}

const (
	sendInterval      = time.Second
	heartbeatInterval = 5 * time.Second
	// partingTime is how long a run that has ended tries to send what is left.
	partingTime = 5 * time.Second
)

// Run is a campaign.Task, for a run with InFleet. The fleet is never a reason to stop fuzzing.
func (m *Member) Run(ctx context.Context, run *campaign.Campaign) error {
	m.run = run
	group := run.Seeds().Setting
	out := &sender{Link: m.Link, store: run.Store(), findings: run.Fuzzer().Findings, group: group}
	others := &otherGroups{m.Link, run.Store(), subjectOf(group), m.receiver(&m.behindOthers), map[string]uint64{}}
	receive := func(ctx context.Context) error {
		return m.receiveNews(ctx, run.Store(), subjectOf(group), m.receiver(&m.behind))
	}
	var loops sync.WaitGroup
	loops.Go(func() { m.repeat(ctx, "sending programs to the fleet", sendInterval, out.send) })
	loops.Go(func() { m.repeat(ctx, "receiving the fleet's programs", 0, receive) })
	loops.Go(func() { m.repeat(ctx, "receiving other kernels' programs", otherGroupsInterval, others.receive) })
	loops.Go(func() { m.keepTellingDetails(ctx) })
	loops.Go(func() { m.repeat(ctx, "sending crashes to the fleet", heartbeatInterval, m.tellCrashes) })
	loops.Go(func() { m.repeat(ctx, "reporting to the fleet", heartbeatInterval, m.report) })
	for range run.Reproducers() {
		loops.Go(func() { m.repeat(ctx, "taking the fleet's jobs", sendInterval, m.takeJobs) })
	}
	loops.Wait()

	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer stop()
	if errors.Join(m.tellCrashes(ctx), out.send(ctx), m.tellDetails(ctx), m.heartbeat(ctx, "stopped")) != nil {
		m.log.Warn("the fleet may lack this machine's latest findings; the next run in this workdir sends them")
	}
	return nil
}

func (m *Member) receiver(behind *atomic.Uint64) receiver {
	return func(found []fuzz.Shared, left uint64) error {
		behind.Store(left + 1)
		_, err := m.run.Seeds().Receive(found)
		behind.Store(left)
		return err
	}
}

func (m *Member) report(ctx context.Context) error {
	if m.run.Summary().Paused {
		return m.heartbeat(ctx, "paused")
	}
	return m.heartbeat(ctx, "fuzzing")
}

func (m *Member) heartbeat(ctx context.Context, state string) error {
	s, before := m.run.Summary(), m.reported
	now := campaign.Machine{
		Name: m.name, State: state, Kernel: m.run.Kernel(), VMs: s.VMs, Restarts: s.Restarts,
		Behind: m.behind.Load() + m.behindOthers.Load(), Reproducing: []string{},
		Sample: campaign.Sample{
			Seconds: s.Seconds, Execs: s.Execs, Coverage: s.Coverage, Corpus: s.Corpus, Crashes: s.Crashes,
		},
		CorpusEdges: s.CorpusEdges, CallsEnabled: s.CallsEnabled, CallsSucceeded: s.CallsSucceeded,
	}
	if before.Name != "" && now.Seconds > before.Seconds {
		now.ExecsPerSecond = float64(now.Execs-before.Execs) / (now.Seconds - before.Seconds)
	}
	for _, p := range s.Reproducing {
		now.Reproducing = append(now.Reproducing, p.Title)
	}
	m.reported = now
	return m.put(ctx, machineBucket, m.name, now)
}
