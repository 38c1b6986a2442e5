package campaign

import (
	"context"
	"errors"

	"longtail/internal/calls"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
)

// Fuzzer returns the run's fuzzer, or nil before fuzzing has begun.
func (c *Campaign) Fuzzer() *fuzz.Fuzzer {
	if run := c.started.Load(); run != nil {
		return run.fuzzer
	}
	return nil
}

// Seeds returns the run's intake, which is nil before fuzzing has begun.
func (c *Campaign) Seeds() *intake.Intake {
	if run := c.started.Load(); run != nil {
		return run.seeds
	}
	return nil
}

// Planner returns what is known of the ways to each call. Fuzzing must have begun.
func (c *Campaign) Planner() *seed.Planner { return c.Seeds().Planner }

// Titles returns the titles of the crashes that this run has seen, new or not.
func (c *Campaign) Titles() []string { return c.crashes.titles() }

// Report returns the symbolised report with which this run first saw one of its Titles.
func (c *Campaign) Report(title string) string {
	report := c.crashes.firstReport(title)
	c.started.Load().guests.Symbolize(&report)
	return report.Text
}

// Calls returns the calls that the run has settled on. Fuzzing must have begun.
func (c *Campaign) Calls() calls.Selection { return c.cfg.Calls }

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
		return intake.ErrNotFuzzing
	}
	texts, err := c.Texts()
	code, noCode := run.code()
	for i := 0; err == nil && i < len(texts); i++ {
		covered := Covered{Text: texts[i]}
		if p, unusable := run.seeds.ReadSeed(texts[i]); unusable == nil && noCode == nil {
			var blocks []uint64
			blocks, err = fuzz.Run(ctx, run.fuzzer, p, fuzz.Blocks)
			if err != nil {
				return err
			}
			covered.Places = code.Places(blocks)
		}
		err = visit(covered)
	}
	return err
}

// Confirm checks that a call succeeds each time that a program runs alone, and minimises the program if so.
func (c *Campaign) Confirm(
	ctx context.Context, p *prog.Prog, call *prog.Syscall,
) (_ *prog.Prog, succeeds bool, err error) {
	p, err = guests.Minimize(p, func(p *prog.Prog) ([]uint32, error) {
		return fuzz.Run(ctx, c.Fuzzer(), p, func(result *exec.Result) []uint32 {
			return guests.Success(call)(p, result, nil)
		})
	})
	if errors.Is(err, guests.ErrNoProperty) {
		return p, false, nil
	}
	return p, err == nil, err
}
