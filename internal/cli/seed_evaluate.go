package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/corpus/exchange"
	"longtail/internal/fuzz"
	"longtail/internal/prog"
	"longtail/internal/seed"
)

func init() { register("seed", seedEvaluateCommand) }

type evaluateFlags struct {
	taskFlags
	drafts repairFlags
	repair bool
}

// evaluation holds the measures of a set of seeds. docs/json.md defines them.
type evaluation struct {
	Seeds            int     `json:"seeds"`
	Valid            int     `json:"valid"`
	ValidShare       float64 `json:"valid_share"`
	CallsKeptShare   float64 `json:"calls_kept_share"`
	Ran              int     `json:"ran"`
	Covered          int     `json:"covered"`
	Succeeded        int     `json:"succeeded"`
	ContextEffective int     `json:"context_effective"`
	Gain             int     `json:"gain"`

	Each []evaluated `json:"results"`

	callsWritten, callsKept int
}

type evaluated struct {
	seed.Verdict
	Target           string `json:"target"`
	Valid            bool   `json:"valid"`
	Succeeded        bool   `json:"succeeded"`
	ContextEffective bool   `json:"context_effective"`
}

func seedEvaluateCommand(a *app) *cobra.Command {
	var f evaluateFlags
	cmd := &cobra.Command{
		Use:   "evaluate PATH...",
		Short: "Run seeds, and say how many are valid, succeed and add coverage",
		Long:  "Run the seeds in files and directories. Gain is counted against the workdir's corpus, which is not changed.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.settle(a, cmd.Flags()); err != nil {
				return err
			}
			drafts, err := f.read(paths)
			if err != nil {
				return err
			}
			return a.runTask(cmd.Context(), f.taskFlags, true, func(ctx context.Context, run *campaign.Campaign) error {
				e, err := f.evaluate(ctx, run, drafts)
				if err != nil {
					return err
				}
				return a.result(e, e.print)
			})
		},
	}
	f.addFlags(cmd.Flags())
	f.drafts.addInputFlags(cmd.Flags())
	cmd.Flags().BoolVar(&f.repair, "repair", false, "repair each seed first")
	return cmd
}

// maxEvaluated bounds the lines of --jsonl files, whose results are all held for one report.
const maxEvaluated = 100_000

func (f evaluateFlags) read(paths []string) (drafts []draft, err error) {
	for _, path := range paths {
		if _, format, err := exchange.Locate(path); err != nil && path != "-" {
			return nil, err
		} else if format != exchange.FormatDir {
			for d := range f.drafts.drafts(path) {
				if len(drafts) >= maxEvaluated {
					return nil, fmt.Errorf("%s takes the seeds over the limit of %d; evaluate them in parts",
						path, maxEvaluated)
				}
				drafts = append(drafts, d)
			}
			continue
		}
		programs, err := exchange.Read(path, exchange.FormatDir, nil)
		if err != nil {
			return nil, err
		}
		for _, p := range programs {
			drafts = append(drafts, draft{Target: f.drafts.call, Text: p.Text, name: p.Name})
		}
	}
	return drafts, nil
}

func (f evaluateFlags) evaluate(ctx context.Context, run *campaign.Campaign, drafts []draft) (*evaluation, error) {
	e, succeeded := &evaluation{Seeds: len(drafts), Each: []evaluated{}}, map[string]bool{}
	for _, d := range drafts {
		if f.repair {
			d = e.mend(f.Target, d)
		}
		each, err := evaluateSeed(ctx, run, d)
		if err != nil {
			return nil, err
		}
		e.Each = append(e.Each, each)
		succeeded[each.Target] = succeeded[each.Target] || each.Succeeded
		if !each.Repeated {
			e.Gain += each.Gain
		}
	}
	count := func(counts func(evaluated) bool) int {
		return len(e.Each) - len(slices.DeleteFunc(slices.Clone(e.Each), counts))
	}
	e.Valid, e.Ran = count(func(s evaluated) bool { return s.Valid }),
		count(func(s evaluated) bool { return s.State != seed.Invalid })
	e.ContextEffective = count(func(s evaluated) bool { return s.ContextEffective })
	stats := run.Fuzzer().Calls()
	for target, worked := range succeeded {
		if worked {
			e.Succeeded++
		}
		if stats[target].Programs > 0 {
			e.Covered++
		}
	}
	e.ValidShare = float64(e.Valid) / float64(max(e.Seeds, 1))
	e.CallsKeptShare = 1
	if e.callsWritten > 0 {
		e.CallsKeptShare = float64(e.callsKept) / float64(e.callsWritten)
	}
	return e, nil
}

func (e *evaluation) mend(target *prog.Target, d draft) draft {
	var repaired prog.Repaired
	repaired, d.err = d.repair(target)
	if d.err == nil {
		d.Text = repaired.Text
		e.callsWritten += repaired.Written
		e.callsKept += repaired.Kept
	}
	return d
}

func evaluateSeed(ctx context.Context, run *campaign.Campaign, d draft) (each evaluated, err error) {
	each.Target = d.Target
	if d.err != nil {
		each.Verdict = seed.Verdict{Source: d.name, State: seed.Invalid, Reason: oneLine(d.err)}
		return each, nil
	}
	if strict, _ := run.Target().Parse(d.Text, prog.Strict); strict != nil && len(strict.Calls) > 0 {
		each.Valid = d.Target == "" || slices.Contains(strict.CallNames(), d.Target)
	}
	each.Verdict, err = run.Seeds().Submit(d.name, d.Text)
	if err != nil || each.State == seed.Invalid || each.State == seed.Crashed {
		return each, err
	}
	p, _ := run.Seeds().ReadSeed(d.Text)
	if each.Target == "" {
		each.Target = p.Calls[len(p.Calls)-1].Meta.Name
	}
	each.Succeeded = each.Outcome.Succeeded(each.Target)
	var blocks [2]int
	for i, order := range []*prog.Prog{p, p.Reversed()} {
		stable, err := fuzz.StableBlocks(ctx, run.Fuzzer(), order)
		blocks[i] = len(stable)
		if err != nil {
			return each, err
		}
	}
	each.ContextEffective = len(p.Calls) > 1 && blocks[0] > blocks[1]
	return each, nil
}

func (e *evaluation) print(w io.Writer) {
	fmt.Fprintf(
		w, "seeds              %d\nvalid              %d (%.1f%%), with %.1f%% of their calls kept\nran                %d\n",
		e.Seeds, e.Valid, 100*e.ValidShare, 100*e.CallsKeptShare, e.Ran)
	fmt.Fprintf(w, "targets in corpus  %d\ntargets succeeded  %d\norder matters in   %d\nnew edges          %d\n",
		e.Covered, e.Succeeded, e.ContextEffective, e.Gain)
}
