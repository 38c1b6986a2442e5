package prog_test

import (
	"math/rand/v2"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func BenchmarkEncode(b *testing.B) {
	target := testenv.Builtin(b).Target
	generator, _ := prog.NewGenerator(target, target.Syscalls, nil)
	rnd := rand.New(rand.NewPCG(1, 0))
	var programs []*prog.Prog
	for range 1000 {
		programs = append(programs, generator.Generate(rnd, nil, 10))
	}
	var encoded []byte
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		encoded, _ = programs[i%len(programs)].Encode(encoded[:0], func(call *prog.Syscall) uint64 { return call.NR })
	}
}
