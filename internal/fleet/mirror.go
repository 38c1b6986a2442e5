package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/fuzz"
)

// mirror gathers a fleet's results in a workdir, where the dashboard and every command can read them.
type mirror struct {
	*Link
	into  *campaign.Campaign
	began time.Time

	mu       sync.Mutex
	machines map[string]campaign.Machine
	// sightings is by a crash's ID, and then by machine.
	sightings map[string]map[string]sighting
	kernels   map[string]*reach
	details   details
	pruned    int
}

// Mirror makes the fleet's streams if need be, calls ready, and fills a workdir until ctx ends.
func (l *Link) Mirror(ctx context.Context, into *campaign.Campaign, replicas int, ready func()) error {
	m := &mirror{
		Link: l, into: into, began: time.Now(), machines: map[string]campaign.Machine{},
		sightings: map[string]map[string]sighting{}, kernels: map[string]*reach{},
	}
	if err := m.show(true); err != nil {
		return err
	}
	preparing, prepared := context.WithCancel(ctx)
	defer prepared()
	l.repeat(preparing, "making the fleet's streams, which needs JetStream and in a cluster most of its servers,", 0,
		func(ctx context.Context) (err error) {
			err = l.Prepare(ctx, replicas)
			if err == nil {
				prepared()
				ready()
			}
			return err
		})
	var loops sync.WaitGroup
	for what, step := range map[string]func(context.Context) error{
		"finds":    (&relay{Link: l}).run,
		"details":  m.gatherDetails,
		"programs": func(ctx context.Context) error { return l.receiveNews(ctx, into.Store(), "", m.keepPrograms) },
		"crashes": func(ctx context.Context) error {
			return l.resume(ctx, into.Store(), feed{stream: streamOf(crashBucket)}, m.keepParts)
		},
		"sightings": func(ctx context.Context) error {
			return l.follow(ctx, feed{stream: streamOf(sightingBucket)}, 0, m.noteSightings)
		},
		"machines": func(ctx context.Context) error {
			return l.follow(ctx, feed{stream: streamOf(machineBucket)}, 0, m.noteMachines)
		},
		"status": func(context.Context) error { return m.show(true) },
	} {
		loops.Go(func() { l.repeat(ctx, "gathering the fleet's "+what, retryPause, step) })
	}
	loops.Wait()
	return m.show(false)
}

func (m *mirror) keepParts(b batch) error {
	for _, message := range b.messages {
		var p part
		name, _, _ := strings.Cut(keyOf(crashBucket, message), ".")
		if partFiles[name] == nil || !m.read(message, &p) {
			continue
		}
		var isNew bool
		err := m.into.Write(func() (err error) {
			_, isNew, err = savePart(m.into.Crashes(), name, p)
			return err
		})
		switch {
		case errors.Is(err, crash.ErrTooMany):
			m.log.Error("a crash is not saved", "title", p.Title, "error", err)
		case err != nil:
			return err
		case isNew && name == foundPart:
			m.log.Warn("new crash", "title", p.Title, "machine", p.Machine)
		case isNew && name == reproPart:
			m.log.Warn("reproduced", "title", p.Title, "machine", p.Machine)
		}
	}
	return nil
}

func (m *mirror) noteSightings(b batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range b.messages {
		var s sighting
		if id, machine, _ := strings.Cut(keyOf(sightingBucket, message), "."); m.read(message, &s) {
			if m.sightings[id] == nil {
				m.sightings[id] = map[string]sighting{}
			}
			m.sightings[id][machine] = s
		}
	}
	return nil
}

func (m *mirror) noteMachines(b batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range b.messages {
		var machine campaign.Machine
		if meta, err := message.Metadata(); err == nil && m.read(message, &machine) {
			// The server's clock is the one that all machines share.
			machine.Name = keyOf(machineBucket, message)
			machine.Heard = meta.Timestamp
			m.machines[machine.Name] = machine
		}
	}
	return nil
}

// countCrashes gives each crash the sum of its sightings. The caller holds the lock.
func (m *mirror) countCrashes() (titles int, err error) {
	crashes, err := m.into.Crashes().List()
	for i := 0; i < len(crashes) && err == nil; i++ {
		c, total := crashes[i], 0
		for _, s := range m.sightings[c.ID] {
			total += s.Count
			if s.Last.After(c.Last) {
				c.Last = s.Last
			}
		}
		if total > c.Count {
			c.Count = total
			_, err = m.into.Crashes().Adopt(c)
		}
	}
	return len(crashes), err
}

// silence is how long a machine may say nothing before it is taken for cut off.
const silence = 4 * heartbeatInterval

// show saves the fleet's status. Its coverage is that of the kernel with the most.
func (m *mirror) show(running bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &campaign.Status{Running: running, Updated: time.Now(), Machines: []campaign.Machine{}}
	if !running {
		s.End = campaign.Interrupted()
	}
	m.details.fill(s)
	s.Pruned = m.pruned
	s.RunSeconds = time.Since(m.began).Seconds()
	s.Seconds = m.into.Fuzzed() + s.RunSeconds
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(m.machines)) {
		machine := m.machines[name]
		if machine.State != "stopped" && time.Since(machine.Heard) > silence {
			machine.State = "silent"
		}
		if machine.State == "fuzzing" {
			s.ExecsPerSecond += machine.ExecsPerSecond
			s.VMs += machine.VMs
		} else {
			machine.ExecsPerSecond = 0
			machine.Reproducing = []string{}
		}
		s.Execs += machine.Execs
		s.Restarts += machine.Restarts
		s.Machines = append(s.Machines, machine)
		s.Coverage = max(s.Coverage, machine.Coverage)
		s.CorpusEdges = max(s.CorpusEdges, machine.CorpusEdges)
		s.CallsEnabled = max(s.CallsEnabled, machine.CallsEnabled)
		s.CallsSucceeded = max(s.CallsSucceeded, machine.CallsSucceeded)
	}
	for kernel, r := range m.kernels {
		if r.unsaved {
			err := fuzz.SaveBlocks(m.into.Store(), kernel, slices.Sorted(maps.Keys(r.blocks)))
			r.unsaved = err != nil
			errs = append(errs, err)
		}
	}
	var countErr, crashErr error
	s.Corpus, countErr = m.into.Store().Count()
	s.Crashes, crashErr = m.countCrashes()
	return errors.Join(append(errs, countErr, crashErr, m.into.Show(s))...)
}
