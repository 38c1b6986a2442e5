package campaign

import (
	"context"
	"errors"
	"slices"
	"time"

	"longtail/internal/seed/llm"
)

// modelPause is the wait when there is nothing to ask, and after an endpoint has failed.
const modelPause = 10 * time.Second

// SeedFromModel asks for programs for the rare calls, until ctx ends or the model can give no more.
// It is never an error for the run. Given claim, it asks only for the calls that that gives it.
func (c *Campaign) SeedFromModel(
	ctx context.Context, client *llm.Client, claim func(ctx context.Context, call string) bool,
) {
	writer, asked, log := c.Seeds().Writer(client), map[string]int{}, c.cfg.Log
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		// The planner costs nothing, so the model gets the calls that it has given up on first.
		rare := slices.DeleteFunc(c.RareCalls(), func(call CallState) bool { return call.Succeeded > 0 })
		slices.SortStableFunc(rare, func(a, b CallState) int { return a.turn(asked) - b.turn(asked) })
		first := slices.IndexFunc(rare, func(call CallState) bool { return claim == nil || claim(ctx, call.Name) })
		pause = modelPause
		if first < 0 {
			continue
		}
		next := rare[first]
		asked[next.Name]++
		switch written, err := writer.Write(ctx, llm.Job{Call: c.cfg.Target.Syscall(next.Name)}); {
		case ctx.Err() != nil:
		case errors.Is(err, llm.ErrFinal):
			log.Warn("no more seeds will be asked of the model", "error", err)
			return
		case err != nil:
			log.Warn("the model gave no answer; trying again later", "error", err)
		default:
			pause = 0
			log.Info("the model wrote a seed",
				"call", next.Name, "succeeded", written.Succeeded, "gain", written.Gain, "tokens", written.Tokens)
		}
	}
}

func (c CallState) turn(asked map[string]int) int {
	if c.Stuck == "" {
		return 2*asked[c.Name] + 1
	}
	return 2 * asked[c.Name]
}
