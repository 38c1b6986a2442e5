package campaign

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"longtail/internal/calls"
	"longtail/internal/crash"
	"longtail/internal/testenv"
)

func TestAKnownWarningCostsNoGuest(t *testing.T) {
	workdir := t.TempDir()
	summary := runTask(t, workdir, Config{Guest: troubleConfig(t, testenv.Kernel(t, false))},
		func(ctx context.Context, c *Campaign) error {
			runIn(ctx, t, c, testenv.Trouble("warn"))
			for survived := range int64(2) {
				runIn(ctx, t, c, testenv.Trouble("warn"))
				await(ctx, func() bool { return c.survived.Load() > survived || c.restarts.Load() > 1 })
			}
			runIn(ctx, t, c, testenv.Trouble("warn_later"))
			await(ctx, func() bool { return len(c.Titles()) == 2 })
			return nil
		})
	known, _ := crash.NewStore(workdir).Find("WARNING in trouble_warn")
	fresh, _ := crash.NewStore(workdir).Find("WARNING in trouble_work")
	if summary.Survived != 2 || summary.Restarts != 2 || known.Count != 3 || fresh.Count != 1 {
		t.Errorf("%d survived, %d restarts, counts %d and %d",
			summary.Survived, summary.Restarts, known.Count, fresh.Count)
	}
}

func TestAShareOfTheRunRacesOnTwoCPUs(t *testing.T) {
	cfg := Config{
		Guest: troubleConfig(t, testenv.Kernel(t, false)), VMs: 1, RaceShare: 50, Target: testenv.Builtin(t).Target,
	}
	cfg.Guest.Lifetime, cfg.Guest.Setup, cfg.Log = 2*time.Second, map[string]string{"cpus": "1"},
		slog.New(slog.DiscardHandler)
	var err error
	cfg.Calls, err = calls.Select(cfg.Target, calls.Patterns{Enable: []string{"pipe2", "read$pipe", "write$pipe"}})
	if err != nil {
		t.Fatal(err)
	}
	c, err := Open(t.Context(), t.TempDir(), cfg.Log)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	cfg.Helpers = []Task{func(ctx context.Context, c *Campaign) error {
		await(ctx, func() bool { return c.races.seconds() > 0 })
		before := c.Summary().RunExecs
		await(ctx, func() bool { return c.races.seconds() < raceTurn.Seconds() })
		if c.Summary().RunExecs == before {
			t.Error("no program was raced")
		}
		return errDone
	}}
	if err := c.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	if g := c.races.launcher.Load(); g == nil || g.CPUs != 2 || g.Setup["cpus"] != "2" ||
		cfg.Guest.Setup["cpus"] != "1" {
		t.Errorf("%+v", g)
	}
}
