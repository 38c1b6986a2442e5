// Package attach seeds a running, unmodified syz-manager through its HTTP pages.
package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/seed/llm"
)

// Config says which manager to seed, and how fast.
type Config struct {
	URL    string
	Target *prog.Target
	// Model, if set, writes for the calls that the planner's first seed has not covered.
	Model    *llm.Client
	Batch    int
	Interval time.Duration
	Log      *slog.Logger
}

// Summary says what has been done.
type Summary struct {
	Sent          int `json:"sent"`
	Refused       int `json:"refused"`
	Enabled       int `json:"calls_enabled"`
	CoveredBefore int `json:"calls_covered_before"`
	CoveredAfter  int `json:"calls_covered_after"`
}

type session struct {
	Config
	Summary
	manager manager
	rnd     *rand.Rand
	writer  llm.Writer
	indexed time.Time
	// tries counts the seeds sent for each call.
	tries map[*prog.Syscall]int
}

// Run seeds until ctx ends. Once the manager has answered, it may restart without ending the run.
func Run(ctx context.Context, cfg Config) (Summary, error) {
	s := &session{
		Config: cfg, manager: manager{cfg.URL}, rnd: rand.New(rand.NewPCG(rand.Uint64(), 0)),
		tries: map[*prog.Syscall]int{},
	}
	if _, err := s.manager.covered(ctx); err != nil {
		return s.Summary, fmt.Errorf("no syz-manager answers at %s: %w", cfg.URL, err)
	}
	for {
		if err := s.round(ctx); errors.Is(err, errOtherDescriptions) {
			return s.Summary, err
		} else if err != nil && ctx.Err() == nil {
			s.Log.Warn("waiting for the manager", "reason", err)
		}
		select {
		case <-ctx.Done():
			return s.Summary, nil
		case <-time.After(s.Interval):
		}
	}
}

var errOtherDescriptions = errors.New(
	"the manager has calls that these descriptions lack; pass its own checkout as --descriptions")

// Each reading of the corpus costs the manager a copy of it.
const indexLife = 5 * time.Minute

func (s *session) round(ctx context.Context) error {
	covered, err := s.manager.covered(ctx)
	if err != nil || len(covered) == 0 {
		return cmp.Or(err, errors.New("its machine check is not over"))
	}
	enabled := slices.DeleteFunc(slices.Clone(s.Target.Syscalls), func(call *prog.Syscall) bool {
		_, listed := covered[call.Name]
		return !listed
	})
	if 2*len(enabled) < len(covered) {
		return errOtherDescriptions
	}
	wanted := slices.DeleteFunc(slices.Clone(enabled), func(call *prog.Syscall) bool { return covered[call.Name] })
	s.CoveredAfter = len(enabled) - len(wanted)
	if s.Enabled == 0 {
		s.Enabled = len(enabled)
		s.CoveredBefore = s.CoveredAfter
	}
	if time.Since(s.indexed) > indexLife {
		if err := s.learn(ctx, enabled); err != nil {
			return err
		}
	}
	wanted = slices.DeleteFunc(wanted, func(call *prog.Syscall) bool { return call.Attrs.NoGenerate })
	// An ioctl that a kernel lacks runs the same code as any other, so kinds of call take turns.
	s.rnd.Shuffle(len(wanted), func(i, j int) { wanted[i], wanted[j] = wanted[j], wanted[i] })
	kinds := map[string]int{}
	for _, call := range wanted {
		kinds[call.CallName]++
	}
	slices.SortStableFunc(wanted, func(a, b *prog.Syscall) int {
		return cmp.Or(s.tries[a]-s.tries[b], kinds[a.CallName]-kinds[b.CallName])
	})
	for _, call := range wanted[:min(len(wanted), s.Batch)] {
		if err := s.send(ctx, call); err != nil {
			return err
		}
	}
	s.Log.Info("progress", "covered", s.CoveredAfter, "enabled", s.Enabled, "sent", s.Sent)
	return nil
}

func (s *session) learn(ctx context.Context, enabled []*prog.Syscall) error {
	texts, corpusErr := s.manager.corpus(ctx)
	generator, err := prog.NewGenerator(s.Target, enabled, nil)
	if err := cmp.Or(corpusErr, err); err != nil {
		return err
	}
	isEnabled := func(call *prog.Syscall) bool { return call != nil && generator.Weight(call) > 0 }
	index := seed.NewIndex(s.Target)
	for _, text := range texts {
		// syzkaller's programs are minimised too, and mostly for their last call.
		if calls := s.Target.CallsIn(text); len(calls) > 0 &&
			!slices.ContainsFunc(calls, func(call *prog.Syscall) bool { return !isEnabled(call) }) {
			index.Learn(text, calls, len(calls)-1, false)
			index.Add(text, calls)
		}
	}
	s.writer.Client, s.writer.Target, s.writer.Enabled, s.writer.Planner = s.Model, s.Target, isEnabled,
		seed.NewPlanner(index, generator, nil, false)
	s.indexed = time.Now()
	return nil
}

func (s *session) send(ctx context.Context, call *prog.Syscall) error {
	p := s.writer.Planner.Sketch(s.rnd, call)
	if s.Model != nil && s.tries[call] > 0 {
		written, err := s.writer.Write(ctx, llm.Job{Call: call})
		p = cmp.Or(written.Prog, p)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("the planner stands in for the model", "error", err)
		}
		if errors.Is(err, llm.ErrFinal) {
			s.Model = nil
		}
	}
	err := s.manager.add(ctx, p.Text())
	if _, refused := errors.AsType[*refusal](err); refused {
		s.Log.Debug("a seed was refused", "call", call.Name, "error", err)
		s.Refused++
	} else if err != nil {
		return err
	}
	s.Sent++
	s.tries[call]++
	return nil
}
