package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/stats"
)

// details is what the pages Long tail and Executions show, of one machine or of all.
type details struct {
	Calls        map[string]stats.Call     `json:"calls"`
	Disabled     map[string]string         `json:"disabled"`
	Strategies   map[string]stats.Strategy `json:"strategies"`
	Areas        []stats.Area              `json:"areas"`
	GuestSeconds map[string]float64        `json:"guest_seconds"`
	RunExecs     int64                     `json:"run_execs"`
	Timeouts     int64                     `json:"timeouts"`
}

// Details are large, so they are sent ever more seldom as a run goes on.
const longestDetailsInterval = 5 * time.Minute

func (m *Member) tellDetails(ctx context.Context) error {
	s := m.run.Status()
	return m.put(ctx, detailBucket, m.name, details{
		m.run.Fuzzer().Calls(), s.DisabledCalls, s.Strategies, s.Areas, s.GuestSeconds, s.RunExecs, s.Timeouts,
	})
}

func (m *Member) keepTellingDetails(ctx context.Context) {
	var told time.Time
	began := time.Now()
	m.repeat(ctx, "sending details to the fleet", heartbeatInterval, func(ctx context.Context) (err error) {
		if time.Since(told) >= min(time.Since(began)/4, longestDetailsInterval) {
			err = m.tellDetails(ctx)
			told = time.Now()
		}
		return err
	})
}

func (d *details) add(other details) {
	d.RunExecs += other.RunExecs
	d.Timeouts += other.Timeouts
	maps.Copy(d.Disabled, other.Disabled)
	for name, call := range other.Calls {
		d.Calls[name] = d.Calls[name].Plus(call)
	}
	for name, strategy := range other.Strategies {
		d.Strategies[name] = d.Strategies[name].Plus(strategy)
	}
	for activity, seconds := range other.GuestSeconds {
		d.GuestSeconds[activity] += seconds
	}
	for _, area := range other.Areas {
		if i := slices.IndexFunc(d.Areas, func(a stats.Area) bool { return a.Name == area.Name }); i >= 0 {
			d.Areas[i] = d.Areas[i].Plus(area)
		} else {
			d.Areas = append(d.Areas, area)
		}
	}
}

// Adding up the details gets at most one part in this many of a core.
const detailsPatience = 20

// gatherDetails adds up all machines' anew, since keeping each one's would take gigabytes.
func (m *mirror) gatherDetails(ctx context.Context) error {
	began := time.Now()
	sum := details{
		Calls: map[string]stats.Call{}, Disabled: map[string]string{}, Strategies: map[string]stats.Strategy{},
		GuestSeconds: map[string]float64{},
	}
	err := m.follow(ctx, feed{stream: streamOf(detailBucket), once: true}, 0, func(b batch) error {
		for _, message := range b.messages {
			var one details
			if m.read(message, &one) {
				sum.add(one)
			}
		}
		return nil
	})
	if err != nil || len(sum.Calls) == 0 {
		return err
	}
	// A call is disabled only if no machine has it.
	for name := range sum.Calls {
		delete(sum.Disabled, name)
	}
	m.mu.Lock()
	m.details = sum
	m.mu.Unlock()
	err = fuzz.SaveCalls(m.into.Store(), sum.Calls)
	select {
	case <-ctx.Done():
	case <-time.After(detailsPatience * time.Since(began)):
	}
	return err
}

func (d *details) fill(s *campaign.Status) {
	s.DisabledCalls = d.Disabled
	s.Strategies = d.Strategies
	s.Areas = d.Areas
	s.GuestSeconds = d.GuestSeconds
	s.RunExecs = d.RunExecs
	s.Timeouts = d.Timeouts
}
