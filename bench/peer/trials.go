package main

import (
	"context"
	"fmt"

	"longtail/bench/internal/side"
)

var settings = []setting{
	{procs: 2, slowdown: 1}, {procs: 2, slowdown: 10}, {procs: 1, slowdown: 1}, {procs: 4, slowdown: 1},
	{procs: 4, slowdown: 10},
	{procs: 1, slowdown: 10, snapshot: true},
}

func (b *bench) trials() (jobs []side.Job) {
	if b.setting != "" {
		return nil
	}
	for _, s := range settings {
		jobs = append(jobs, func(ctx context.Context, core string) error {
			_, err := side.Kept(b.out, "trial-"+s.String(), func(dir string) (run, error) {
				r, err := b.runManager(ctx, core, dir, s, b.trial)
				if err != nil {
					r.Failure = "it did not start"
				}
				return r, ctx.Err()
			})
			return err
		})
	}
	return jobs
}

// bestSetting returns the setting with the most executions in its trial.
func (b *bench) bestSetting() (best setting, err error) {
	if b.setting != "" {
		_, err = fmt.Sscanf(b.setting, settingFormat, &best.procs, &best.slowdown)
		return best, err
	}
	var most float64
	for _, s := range settings {
		r, err := side.Load[run](b.out, "trial-"+s.String())
		if err != nil {
			return best, err
		}
		if r.Execs > most {
			best = s
			most = r.Execs
		}
	}
	return best, nil
}

func (b *bench) bestManagerRun(name string) side.Job {
	return func(ctx context.Context, core string) error {
		s, err := b.bestSetting()
		if err == nil {
			_, err = side.Kept(b.out, name, func(dir string) (run, error) {
				return b.runManager(ctx, core, dir, s, b.duration)
			})
		}
		return err
	}
}
