package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/bench/internal/side"
)

// judged is a run with what each judge made of its corpus.
type judged struct {
	run
	by map[string]replayed
}

func (b *bench) loadJudged(fuzzer string) (all []judged, err error) {
	for i := range b.runs {
		r, runErr := side.Load[run](b.out, runName(fuzzer, i))
		all = append(all, judged{r, map[string]replayed{}})
		err = errors.Join(err, runErr)
		for _, judge := range judges {
			var judgeErr error
			all[i].by[judge], judgeErr = side.Load[replayed](b.out, judgedName(judge, runName(fuzzer, i)))
			err = errors.Join(err, judgeErr)
		}
	}
	return all, err
}

// spread is a measure over several runs, in rising order.
type spread []float64

func spreadOf(runs []judged, measure func(judged) float64) (s spread) {
	for _, r := range runs {
		s = append(s, measure(r))
	}
	slices.Sort(s)
	return s
}

func (s spread) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (s spread) format(digits int) string {
	return fmt.Sprintf("%.*f (%.*f to %.*f)", digits, s.median(), digits, s[0], digits, s[len(s)-1])
}

// secondsTo returns when the corpus first reached so many PCs.
func (j judged) secondsTo(judge string, blocks float64) float64 {
	if i := slices.IndexFunc(j.by[judge].Blocks, func(count int) bool { return float64(count) >= blocks }); i >= 0 {
		return j.Programs[i].Seconds
	}
	return math.Inf(1)
}

func compare(w *strings.Builder, ours, theirs []judged) {
	w.WriteString("| Median (range) | longtail | syz-manager | Ratio |\n|---|---|---|---|\n")
	row := func(name string, digits int, measure func(judged) float64) {
		a, b := spreadOf(ours, measure), spreadOf(theirs, measure)
		fmt.Fprintf(w, "| %s | %s | %s | %.2f |\n", name, a.format(digits), b.format(digits), a.median()/b.median())
	}
	row("Executions a second", 1, func(j judged) float64 { return j.Execs / j.Seconds })
	row("Calls a second", 0, func(j judged) float64 { return j.Calls / j.Seconds })
	row("Calls in a program", 1, func(j judged) float64 { return j.Calls / j.Execs })
	for _, judge := range judges {
		row("PCs of the final corpus, on the "+judge+" executor", 0, func(j judged) float64 {
			return float64(j.by[judge].FinalBlocks)
		})
	}
	row("Programs ever in the corpus", 0, func(j judged) float64 { return float64(len(j.Programs)) })
	row("Seconds to the first execution", 1, func(j judged) float64 { return j.StartSeconds })
	row("CPU outside QEMU, %", 1, func(j judged) float64 { return 100 * j.HostShare })
	alone := func(name string, digits int, measure func(judged) float64) {
		fmt.Fprintf(w, "| %s | %s | | |\n", name, spreadOf(ours, measure).format(digits))
	}
	for _, judge := range judges {
		goal := spreadOf(theirs, func(j judged) float64 { return float64(j.by[judge].FinalBlocks) }).median()
		alone("Seconds to syz-manager's final PCs, on the "+judge+" executor", 0, func(j judged) float64 {
			return j.secondsTo(judge, goal)
		})
	}
	alone("Stored edges that show again in a new guest, %", 1, func(j judged) float64 {
		return 100 * float64(j.by["native"].EdgesShown) / float64(j.by["native"].Edges)
	})
	crashes := func(j judged) float64 { return float64(j.Crashes) }
	fmt.Fprintf(w, "| Guests lost | %s | %s | |\n", spreadOf(ours, crashes).format(0),
		spreadOf(theirs, crashes).format(0))
}

func (b *bench) listRates(w *strings.Builder) error {
	native, nativeErr := side.Load[replayed](b.out, "rate-native")
	stock, stockErr := side.Load[replayed](b.out, "rate-stock")
	loop, err := side.Load[replayed](b.out, "rate-loop")
	if errors.Is(nativeErr, fs.ErrNotExist) {
		return nil
	}
	count := float64(len(native.Blocks))
	// The loop's first pass has the same transport and reset as a plain replay.
	bare := count * bareLoops / (loop.Seconds - native.Seconds)
	fmt.Fprintf(w, "\n| One corpus of %.0f programs | Programs a second | Of the bare loop |\n|---|---|---|\n", count)
	for i, rate := range []float64{count / stock.Seconds, count / native.Seconds, bare} {
		fmt.Fprintf(w, "| %s | %.1f | %.0f%% |\n", []string{"stock executor", "native executor", "bare loop"}[i], rate,
			100*rate/bare)
	}
	return errors.Join(err, nativeErr, stockErr)
}

func (b *bench) listTrials(w *strings.Builder) error {
	best, err := b.bestSetting()
	fmt.Fprintf(w, "\nsyz-manager ran with %v. Both fuzzers had %d calls.\n", best, len(b.calls))
	if b.setting != "" {
		return err
	}
	w.WriteString("\n| Trial of syz-manager | Executions a second | Programs kept |\n|---|---|---|\n")
	for _, s := range settings {
		switch r, err := side.Load[run](b.out, "trial-"+s.String()); {
		case err != nil:
			return err
		case r.Failure != "":
			fmt.Fprintf(w, "| %v | %s | |\n", s, r.Failure)
		default:
			fmt.Fprintf(w, "| %v | %.1f | %d |\n", s, r.Execs/r.Seconds, len(r.Programs))
		}
	}
	return err
}

func (b *bench) report() error {
	ours, oursErr := b.loadJudged("longtail")
	theirs, err := b.loadJudged("syzkaller")
	if err := errors.Join(err, oursErr); err != nil {
		return err
	}
	var w strings.Builder
	compare(&w, ours, theirs)
	if err := errors.Join(b.listRates(&w), b.listAttached(&w, theirs), b.listTrials(&w)); err != nil {
		return err
	}
	fmt.Print(w.String())
	return errors.Join(os.WriteFile(filepath.Join(b.out, "table.md"), []byte(w.String()), 0o644),
		plotCoverage(filepath.Join(b.out, "coverage.png"), ours, theirs))
}
