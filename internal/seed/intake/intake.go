// Package intake runs the seeds that come to a run from files, over HTTP and from a model, and keeps their verdicts.
package intake

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"longtail/internal/calls"
	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/seed/llm"
)

// DirName is the directory of a workdir that is watched, unless another is named.
const DirName = "generated_seeds"

// Verdicts are kept under this and the seed's hash.
const verdictKey = "seed/"

// Past this many, the oldest verdicts go. Such a seed is run again if it comes again.
const maxVerdicts = 100_000

type savedVerdict struct {
	seed.Verdict
	// Setting names the kernel and calls that the verdict holds for.
	Setting string `json:"setting"`
}

// Verdicts returns what came of a workdir's seeds, oldest first.
func Verdicts(store *corpus.Store) ([]seed.Verdict, error) {
	return corpus.LoadAll[seed.Verdict](store, verdictKey)
}

// ErrNotFuzzing is the answer to what needs a guest, before the first is ready and after the run.
var ErrNotFuzzing = errors.New("the fuzzer is not running; it may still be booting its first guest")

var errOversized = fmt.Errorf("the seed is over the limit of %d MiB", seed.MaxSize>>20)

// Intake is safe for concurrent use. A nil one stands for a run that has not begun.
type Intake struct {
	Fuzzer  *fuzz.Fuzzer
	Planner *seed.Planner
	Target  *prog.Target
	Calls   calls.Selection
	Store   *corpus.Store
	// Setting names both the kernel and the enabled calls.
	Setting string
	Log     *slog.Logger

	verdicts [len(verdictStates)]atomic.Int64
}

// ReadSeed parses a seed, and checks that this run can make its calls.
func (in *Intake) ReadSeed(text string) (*prog.Prog, error) {
	parsingSeed.Lock()
	defer parsingSeed.Unlock()
	return in.parseSeed(text)
}

func (in *Intake) parseSeed(text string) (*prog.Prog, error) {
	if in == nil {
		return nil, ErrNotFuzzing
	}
	if len(text) > seed.MaxSize {
		return nil, errOversized
	}
	p, err := in.Target.Parse(text, prog.Lenient)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		return nil, errors.New(problem.Summary())
	} else if err != nil {
		return nil, err
	}
	if len(p.Calls) == 0 {
		return nil, errors.New("the seed holds no calls")
	}
	for _, call := range p.Syscalls() {
		if reason := in.Calls.WhyNot(call); reason != "" {
			return nil, fmt.Errorf("%s is disabled: %s", call.Name, reason)
		}
	}
	return p, nil
}

// Submit runs a seed, keeps what is new in it, and saves its verdict.
func (in *Intake) Submit(source, text string) (seed.Verdict, error) {
	if in == nil {
		return seed.Verdict{}, ErrNotFuzzing
	}
	var saved savedVerdict
	hash := corpus.Hash(text)
	if err := in.Store.Load(verdictKey+hash, &saved); err != nil || saved.Setting == in.Setting {
		saved.Source = source
		saved.Repeated = true
		return saved.Verdict, err
	}
	verdict := seed.Verdict{Source: source, Hash: hash, State: seed.NothingNew}
	p, release, err := holdSeed(func() (*prog.Prog, error) { return in.parseSeed(text) })
	defer release()
	if err != nil {
		verdict.Refusal = err.Error()
	} else if verdict.Outcome, err = in.try(p); err != nil {
		return verdict, ErrNotFuzzing
	}
	switch {
	case verdict.Refusal != "":
		verdict.State = seed.Invalid
		verdict.Reason = verdict.Refusal
	case verdict.Status == exec.Lost.String():
		verdict.State = seed.Crashed
	case verdict.Gain > 0:
		verdict.State = seed.Kept
	}
	if err := in.Store.Save(verdictKey+hash, savedVerdict{verdict, in.Setting}); err != nil {
		return verdict, err
	}
	const trimEvery = 1000
	if in.verdicts[slices.Index(verdictStates[:], verdict.State)].Add(1)%trimEvery == 0 {
		return verdict, in.Trim()
	}
	return verdict, nil
}

func (in *Intake) try(p *prog.Prog) (seed.Outcome, error) {
	first := make(chan seed.Outcome, 1)
	gain, err := in.Fuzzer.Try(p, func(result *exec.Result) { first <- seed.OutcomeOf(p, result) })
	if err != nil {
		return seed.Outcome{}, err
	}
	outcome := <-first
	outcome.Gain = gain
	return outcome, nil
}

// Trim drops the oldest verdicts, past the limit.
func (in *Intake) Trim() error { return in.Store.KeepNewest(verdictKey, maxVerdicts) }

// Counts returns this run's seeds by their verdicts.
func (in *Intake) Counts() map[string]int64 {
	counts := map[string]int64{}
	for i, state := range verdictStates {
		counts[state] = in.verdicts[i].Load()
	}
	return counts
}

// Writer returns a writer whose programs are run and judged as seeds.
func (in *Intake) Writer(client *llm.Client) *llm.Writer {
	return &llm.Writer{
		Client: client, Target: in.Target, Planner: in.Planner,
		Enabled: func(call *prog.Syscall) bool { return in.Calls.WhyNot(call) == "" },
		Try:     func(p *prog.Prog) (seed.Verdict, error) { return in.Submit("llm", p.Text()) },
	}
}

// Receive keeps what is new in programs from other machines, and counts those that have any.
func (in *Intake) Receive(programs []fuzz.Shared) (kept int, err error) {
	var count atomic.Int64
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for _, p := range programs {
		group.Go(func() error {
			defer reserve(len(p.Text) * bytesPerValue / 2)()
			isNew, err := in.Fuzzer.Receive(p)
			if isNew {
				count.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	return int(count.Load()), err
}

var verdictStates = [...]string{seed.Invalid, seed.NothingNew, seed.Kept, seed.Crashed}

// AtOnce is how many seeds are best submitted side by side: enough to keep a guest's ring full.
const AtOnce = 32
