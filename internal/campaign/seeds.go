package campaign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/seed"
)

// SeedDirName is the directory of a workdir that is watched, unless another is named.
const SeedDirName = "generated_seeds"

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

// ReadSeed parses a seed, and checks that this run can make its calls.
func (c *Campaign) ReadSeed(text string) (*prog.Prog, error) {
	parsingSeed.Lock()
	defer parsingSeed.Unlock()
	return c.parseSeed(text)
}

func (c *Campaign) parseSeed(text string) (*prog.Prog, error) {
	if c.started.Load() == nil {
		return nil, ErrNotFuzzing
	}
	if len(text) > seed.MaxSize {
		return nil, errOversized
	}
	p, err := c.cfg.Target.Parse(text, prog.Lenient)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		return nil, errors.New(problem.Summary())
	} else if err != nil {
		return nil, err
	}
	if len(p.Calls) == 0 {
		return nil, errors.New("the seed holds no calls")
	}
	for _, call := range p.Syscalls() {
		if reason := c.cfg.Calls.WhyNot(call); reason != "" {
			return nil, fmt.Errorf("%s is disabled: %s", call.Name, reason)
		}
	}
	return p, nil
}

// Submit runs a seed, keeps what is new in it, and saves its verdict.
func (c *Campaign) Submit(source, text string) (seed.Verdict, error) {
	run := c.started.Load()
	if run == nil {
		return seed.Verdict{}, ErrNotFuzzing
	}
	var saved savedVerdict
	hash := corpus.Hash(text)
	if err := c.store.Load(verdictKey+hash, &saved); err != nil || saved.Setting == run.setting {
		saved.Source, saved.Repeated = source, true
		return saved.Verdict, err
	}
	verdict := seed.Verdict{Source: source, Hash: hash, State: seed.NothingNew}
	p, release, err := holdSeed(func() (*prog.Prog, error) { return c.parseSeed(text) })
	defer release()
	if err != nil {
		verdict.Refusal = err.Error()
	} else if verdict.Outcome, err = run.fuzzer.Try(p); err != nil {
		return verdict, ErrNotFuzzing
	}
	switch {
	case verdict.Refusal != "":
		verdict.State, verdict.Reason = seed.Invalid, verdict.Refusal
	case verdict.Status == exec.Lost.String():
		verdict.State = seed.Crashed
	case verdict.Gain > 0:
		verdict.State = seed.Kept
	}
	if err := c.store.Save(verdictKey+hash, savedVerdict{verdict, run.setting}); err != nil {
		return verdict, err
	}
	const trimEvery = 1000
	if c.verdicts[slices.Index(verdictStates[:], verdict.State)].Add(1)%trimEvery == 0 {
		return verdict, c.store.KeepNewest(verdictKey, maxVerdicts)
	}
	return verdict, nil
}

var verdictStates = [...]string{seed.Invalid, seed.NothingNew, seed.Kept, seed.Crashed}

// SeedsAtOnce is how many seeds are best submitted side by side: enough to keep a guest's ring full.
const SeedsAtOnce = 32

const scanInterval = 500 * time.Millisecond

// watchSeeds submits the files that appear in the seed directory, until ctx ends.
func (c *Campaign) watchSeeds(ctx context.Context) error {
	if err := os.MkdirAll(c.cfg.SeedDir, 0o755); err != nil {
		return fmt.Errorf("making the seed directory: %w", err)
	}
	watcher := seed.Watcher{Dir: c.cfg.SeedDir}
	for {
		began := time.Now()
		// A directory that has been removed holds no seeds, and may be made again.
		paths, _ := watcher.Scan()
		// Scanning a great many files must not become the host's main work.
		pause := max(scanInterval, 50*time.Since(began))
		var group errgroup.Group
		group.SetLimit(SeedsAtOnce)
		for i := 0; i < len(paths) && ctx.Err() == nil; i++ {
			group.Go(func() error { return c.submitFile(paths[i]) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (c *Campaign) submitFile(path string) error {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, seed.MaxSize+1))
		file.Close()
	}
	if err != nil {
		c.cfg.Log.Warn("a seed cannot be read", "error", err)
		return nil
	}
	verdict, err := c.Submit(path, string(text))
	if verdict.State == seed.Invalid && !verdict.Repeated && c.verdicts[0].Load() <= invalidSeedsLogged {
		c.cfg.Log.Warn("invalid seed; 'longtail seed list' shows all, and 'longtail prog repair' may mend them", "file", path, "reason", verdict.Reason)
	}
	return err
}

const invalidSeedsLogged = 5
