package campaign

import (
	"context"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// Fuzzer returns the run's fuzzer, or nil before fuzzing has begun.
func (c *Campaign) Fuzzer() *fuzz.Fuzzer {
	if run := c.started.Load(); run != nil {
		return run.fuzzer
	}
	return nil
}

// Calls returns the calls that the run has settled on. Fuzzing must have begun.
func (c *Campaign) Calls() Selection { return c.cfg.Calls }

// Target returns the run's descriptions. Fuzzing must have begun.
func (c *Campaign) Target() *prog.Target { return c.cfg.Target }

// Texts returns the stored programs, oldest first.
func (c *Campaign) Texts() ([]string, error) { return c.store.Texts() }

// Covered is a stored program with the code that it has just reached.
type Covered struct {
	Text   string
	Places []kernel.Place
}

// EachCovered runs the stored programs again, since only their new edges are stored.
// Places is empty for a kernel whose vmlinux is not at hand.
func (c *Campaign) EachCovered(ctx context.Context, visit func(Covered) error) error {
	run := c.started.Load()
	if run == nil {
		return ErrNotFuzzing
	}
	texts, err := c.Texts()
	code, noCode := run.code()
	for i := 0; err == nil && i < len(texts); i++ {
		covered := Covered{Text: texts[i]}
		if p, unusable := c.ReadSeed(texts[i]); unusable == nil && noCode == nil {
			var blocks []uint64
			if blocks, err = fuzz.Run(ctx, run.fuzzer, p, fuzz.Blocks); err != nil {
				return err
			}
			covered.Places = code.Places(blocks)
		}
		err = visit(covered)
	}
	return err
}

// StoredEdges returns the edges that a store's programs are kept for on the runner's kernel.
func (r *Runner) StoredEdges(store *corpus.Store) (edges []uint32, err error) {
	identity, err := KernelIdentity(r.guests.Kernel, r.features, r.guests.Modules...)
	if err != nil {
		return nil, err
	}
	records, err := store.Records(identity)
	for _, record := range records {
		for _, signal := range record.Signals {
			edges = append(edges, signal.Edges...)
		}
	}
	return edges, err
}
