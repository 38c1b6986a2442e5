package fuzz

import (
	"testing"

	"longtail/internal/prog"
)

func TestOnlyTheProgramsThatRepeatACrashAreSkipped(t *testing.T) {
	const fatalDigit = 7
	var crashes, turns int
	var fuzzer *Fuzzer
	blind := func(c *Config) { c.Blind, c.MaxExecs = true, 5000 }
	run := fuzzToyWith(t, t.TempDir(), blind, func(f *Fuzzer) { fuzzer = f }, func(p *prog.Prog) (lost bool) {
		for i, c := range p.Calls {
			if c.Meta.Name != "syz_turn" {
				continue
			}
			if c.Args[1].Val == fatalDigit {
				crashes++
				fuzzer.NoteCrash("WARNING in turn", p, i)
				return true
			}
			turns++
		}
		return false
	})
	// Unchecked, one turn in 20 would crash.
	if crashes == 0 || crashes > turns/200 || turns < run.made["syz_key"]/2 || run.stats.Skipped == 0 {
		t.Errorf("%d crashes and %d other turns, beside %d keys", crashes, turns, run.made["syz_key"])
	}
}
