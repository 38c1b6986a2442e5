// Command peer runs longtail and syz-manager side by side, and writes a table and a plot.
// docs/performance.md explains the method. Results are kept as they come, so a second
// invocation with the same -out does only what is missing.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"longtail/bench/internal/side"
)

type options struct {
	out, longtail, syzkaller string
	runs                     int
	duration, trial          time.Duration
	cores, stages            []string
	attached                 time.Duration
	setting, replay, profile string
}

func main() {
	o := options{syzkaller: os.Getenv("SYZKALLER_DIR")}
	flag.StringVar(&o.out, "out", "bin/peer", "directory of the results")
	flag.StringVar(&o.longtail, "longtail", "bin/longtail", "the binary to measure")
	flag.IntVar(&o.runs, "runs", 3, "runs of each fuzzer")
	flag.DurationVar(&o.duration, "duration", 20*time.Minute, "length of a run")
	flag.DurationVar(&o.trial, "trial", 3*time.Minute, "length of a trial of syz-manager's settings")
	flag.DurationVar(&o.attached, "attached", 5*time.Minute, "length of syz-manager's run with 'longtail seed attach'")
	flag.StringVar(&o.setting, "setting", "", "syz-manager's setting, such as procs4-slowdown10, in place of trials")
	flag.StringVar(&o.profile, "profile", "wide", "the kernel's profile")
	cores := flag.String("cores", "0,1", "the cores to use; each runs one fuzzer with its guest")
	stages := flag.String("stages",
		"trials,syzkaller,longtail,judge-syzkaller,judge-longtail,rates,attach,report", "the stages to go through")
	flag.StringVar(&o.replay, "replay", "", "only carry out this replay; the benchmark uses it to start itself")
	flag.Parse()
	o.cores = strings.Split(*cores, ",")
	o.stages = strings.Split(*stages, ",")
	if o.syzkaller == "" {
		fmt.Println("skipped: set SYZKALLER_DIR to a built checkout of syzkaller at 1e72964b0")
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := measure(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, o options) error {
	b, err := prepare(ctx, o)
	if err != nil {
		return err
	}
	if o.replay != "" {
		return b.replayHere(ctx, o.replay)
	}
	stage := func(name string, jobs ...side.Job) []side.Job {
		if slices.Contains(o.stages, name) {
			return jobs
		}
		return nil
	}
	if err := side.OnCores(ctx, b.cores, stage("trials", b.trials()...)); err != nil {
		return err
	}
	var runs []side.Job
	for i := range o.runs {
		runs = slices.Concat(runs, stage("syzkaller", b.bestManagerRun(runName("syzkaller", i))),
			stage("longtail", b.longtailRun(runName("longtail", i))))
	}
	if err := side.OnCores(ctx, b.cores, runs); err != nil {
		return err
	}
	replays := slices.Concat(stage("judge-longtail", b.judgeJobs("longtail")...), stage("judge-syzkaller",
		b.judgeJobs("syzkaller")...), stage("rates", b.rateJobs()...), stage("attach", b.attachedRun))
	if err := side.OnCores(ctx, b.cores, replays); err != nil || !slices.Contains(o.stages, "report") {
		return err
	}
	return b.report()
}
