package prog_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func byID(call *prog.Syscall) uint64 { return uint64(call.ID) }

func generatorFor(t *testing.T, target *prog.Target) *prog.Generator {
	g, err := prog.NewGenerator(target, target.Syscalls, nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func checkProgram(t *testing.T, p *prog.Prog) {
	text := p.Text()
	if err := p.Validate(); err != nil || len(p.Calls) > prog.MaxCalls {
		t.Fatalf("invalid, with %d calls: %v\n%s", len(p.Calls), err, text)
	}
	back, err := p.Target.Parse(text, prog.Strict)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if back.Text() != text {
		t.Fatalf("the text changed:\n%s\n%s", text, back.Text())
	}
	want, _ := p.Encode(nil, byID)
	if got, _ := back.Encode(nil, byID); !bytes.Equal(got, want) {
		t.Fatalf("the encoding changed:\n%s", text)
	}
}

// eachSeed runs a property on fixed seeds, so that a failure names the one that repeats it.
func eachSeed(t *testing.T, seeds uint64, property func(*testing.T, *prog.Generator, *rand.Rand)) {
	for name, target := range map[string]func(*testing.T) *prog.Target{
		"builtin":   func(t *testing.T) *prog.Target { return testenv.Builtin(t).Target },
		"features":  func(t *testing.T) *prog.Target { return featureTarget(t) },
		"syzkaller": func(t *testing.T) *prog.Target { return testenv.SyzkallerTarget(t) },
	} {
		t.Run(name, func(t *testing.T) {
			g := generatorFor(t, target(t))
			var seed uint64
			defer func() {
				if t.Failed() {
					t.Log("seed", seed)
				}
			}()
			for seed = range seeds {
				property(t, g, rand.New(rand.NewPCG(seed, 0)))
			}
		})
	}
}

func TestGeneratedAndMutatedProgramsAreValidAndSurviveText(t *testing.T) {
	eachSeed(t, 300, func(t *testing.T, g *prog.Generator, rnd *rand.Rand) {
		p, other := g.Generate(rnd, nil, 1+rnd.IntN(12)), g.Generate(rnd, nil, 4)
		checkProgram(t, p)
		for range 12 {
			before := p.Text() + other.Text()
			mutant := g.Mutate(rnd, p, prog.Mutation(rnd.IntN(int(prog.Mutations))), other)
			if p.Text()+other.Text() != before {
				t.Fatal("mutation changed its input")
			}
			p = mutant
			checkProgram(t, p)
		}
	})
}

func TestACallIsRacedWithEachOfItsSetUps(t *testing.T) {
	const maker, other = "r0 = eventfd2(0x0, 0x0)\n", "getpid()\n"
	p := testenv.Parse(t, testenv.Builtin(t).Target, maker+"fsync(r0)\n"+other+"fdatasync(r0)\nclose(r0)\n"+other)
	for nth, rival := range []string{"fdatasync", "fsync"} {
		raced := p.RacedWithSetUp(4, nth)
		checkProgram(t, raced)
		if want := "close(r0) (async, rerun: 32)\n" + rival +
			"(r0) (rerun: 32)\n"; !strings.HasSuffix(raced.Text(), want) {
			t.Errorf("set-up %d:\n%s", nth, raced.Text())
		}
	}
	if p.RacedWithSetUp(4, 2) != nil || p.RacedWithSetUp(2, 0) != nil {
		t.Error("a call was raced with one that shares nothing with it")
	}
}

func TestHintedAndMinimisedProgramsAreValid(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, g *prog.Generator, rnd *rand.Rand) {
		p := g.Generate(rnd, nil, 4)
		call := rnd.IntN(len(p.Calls))
		hints := p.Hints(call, []prog.Comparison{{A: rnd.Uint64N(200), B: rnd.Uint64N(2), Size: 1 << rnd.IntN(4)}})
		for _, hint := range hints[:min(len(hints), 5)] {
			checkProgram(t, p.WithHint(hint))
		}
		runs := 0
		test := func(smaller *prog.Prog, index int) bool {
			runs++
			if runs < 40 {
				checkProgram(t, smaller)
			}
			if smaller.Calls[index].Meta != p.Calls[call].Meta {
				t.Fatal("the call of interest is lost")
			}
			return rnd.IntN(2) == 0
		}
		small, index := prog.Minimize(p, call, test)
		checkProgram(t, prog.Simplify(small, index, test))
	})
}

func TestEveryBuiltinCallCanBeBuilt(t *testing.T) {
	target := testenv.Builtin(t).Target
	g, rnd := generatorFor(t, target), rand.New(rand.NewPCG(1, 0))
	for _, call := range target.Syscalls {
		if !call.Attrs.Disabled {
			checkProgram(t, g.Generate(rnd, call, 1))
			if err := target.DefaultProg(call).Validate(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestMutationsMostlyChangeThePrograms(t *testing.T) {
	g, rnd := generatorFor(t, testenv.Builtin(t).Target), rand.New(rand.NewPCG(2, 0))
	for kind := range prog.Mutations {
		changed := 0
		for range 200 {
			if p := g.Generate(rnd, nil, 5); g.Mutate(rnd, p, kind, g.Generate(rnd, nil, 3)).Text() != p.Text() {
				changed++
			}
		}
		if changed < 150 {
			t.Errorf("%v changed only %d of 200 programs", kind, changed)
		}
	}
}

func FuzzParse(f *testing.F) {
	target := featureTarget(f)
	g, _ := prog.NewGenerator(target, target.Syscalls, nil)
	for seed := range uint64(20) {
		f.Add(g.Generate(rand.New(rand.NewPCG(seed, 0)), nil, 3).Text())
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := target.Parse(text, prog.Lenient)
		if err == nil && len(p.Calls) <= prog.MaxCalls {
			checkProgram(t, p)
		}
	})
}
