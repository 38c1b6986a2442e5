package main

import (
	"fmt"
	"strings"

	"longtail/bench/internal/side"
)

var (
	fuzzers = []string{"longtail", "syzkaller"}
	judges  = []string{"native", "stock"}
)

func runName(fuzzer string, index int) string { return fmt.Sprint(fuzzer, "-", index+1) }

func judgedName(judge, run string) string { return "judged-" + judge + "-" + run }

// judgeJobs replays every corpus on each executor.
func (b *bench) judgeJobs(fuzzer string) (jobs []side.Job) {
	for i := range b.runs {
		for _, judge := range judges {
			jobs = append(jobs, b.replayJob(judgedName(judge, runName(fuzzer, i)), func() (replay, error) {
				r, err := side.Load[run](b.out, runName(fuzzer, i))
				return replay{Programs: withoutFaultSettings(r.Programs), Stock: judge == "stock", Procs: 1}, err
			}))
		}
	}
	return jobs
}

// withoutFaultSettings empties the programs that can make allocations fail all over the guest, which would
// give all later ones error paths that they have not earned.
func withoutFaultSettings(programs []program) []program {
	for i, p := range programs {
		if strings.Contains(p.Text, "/sys/kernel/debug/fail") {
			programs[i].Text = "getpid()\n"
			programs[i].Signals = nil
		}
	}
	return programs
}

// A program runs this many more times in the bare loop.
const bareLoops = 4

// rateJobs times one fixed corpus: syz-manager's first, which owes nothing to longtail's choices.
func (b *bench) rateJobs() (jobs []side.Job) {
	for name, r := range map[string]replay{
		"native": {Passes: 20}, "stock": {Stock: true, Passes: 1}, "loop": {Passes: 10, Loops: bareLoops},
	} {
		jobs = append(jobs, b.replayJob("rate-"+name, func() (replay, error) {
			first, err := side.Load[run](b.out, runName("syzkaller", 0))
			r.Programs = first.Programs
			r.Procs = 1
			return r, err
		}))
	}
	return jobs
}
