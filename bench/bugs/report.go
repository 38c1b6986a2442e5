package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"longtail/bench/internal/side"
)

func (b *bench) report(w io.Writer) error {
	var text []byte
	if b.causes != "" {
		var err error
		text, err = os.ReadFile(b.causes)
		if err != nil {
			return err
		}
	}
	c := parseCauses(string(text))
	for k, kernel := range b.kernels {
		var table, lists strings.Builder
		for _, fuzzer := range b.fuzzers {
			var runs []run
			for index := range b.runs {
				r, err := side.Load[run](b.out, runName(fuzzer, k, index))
				if err != nil {
					return err
				}
				runs = append(runs, r)
			}
			c.summarize(&table, &lists, fuzzer, runs)
		}
		fmt.Fprintf(w, "## %s\n\n", kernel)
		fmt.Fprintln(
			w, "| Fuzzer | Bugs by run | In all | Confirmed in C | Executions | Bugs an hour | In C an hour | Bugs in 10,000 executions |")
		fmt.Fprintf(w, "|---|---|---|---|---|---|---|---|\n%s%s\n", table.String(), lists.String())
	}
	return nil
}

// summarize adds a fuzzer's row to the table, and its bugs to the lists. Rates are of bugs within a run.
func (c causes) summarize(table, lists io.Writer, fuzzer string, runs []run) {
	var all []found
	var counts []string
	var bugs, inC, hours, execs float64
	for _, r := range runs {
		own := c.bugs(r.Crashes)
		all = slices.Concat(all, r.Crashes)
		counts = append(counts, fmt.Sprint(len(own)))
		bugs, inC = bugs+float64(len(own)), inC+float64(countInC(own))
		hours += r.Seconds / 3600
		execs += r.Execs
	}
	distinct := c.bugs(all)
	fmt.Fprintf(table, "| %s | %s | %d | %d | %.0f | %.1f | %.1f | %.2f |\n", fuzzer, strings.Join(counts, ", "),
		len(distinct), countInC(distinct), execs, bugs/hours, inC/hours, 1e4*bugs/max(execs, 1))
	fmt.Fprintf(lists, "\n%s:\n", fuzzer)
	for _, bug := range distinct {
		reproducer := "no reproducer"
		if bug.InC {
			reproducer = "C reproducer"
		} else if bug.Reproduced {
			reproducer = "reproducer"
		}
		fmt.Fprintf(lists, "%8.0f s  %-13s  %s\n", bug.Seconds, reproducer, bug.Title)
	}
}

func countInC(bugs []found) int {
	return len(slices.DeleteFunc(slices.Clone(bugs), func(bug found) bool { return !bug.InC }))
}
