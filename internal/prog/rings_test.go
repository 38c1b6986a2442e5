package prog_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestAQueuedRequestIsHandedToTheKernel(t *testing.T) {
	target := testenv.Builtin(t).Target
	g, rnd := generatorFor(t, target), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		p := g.Compose(rnd, target.Syscall("syz_io_uring_submit$NOP"), prog.Part{Tries: 1})
		checkProgram(t, p)
		setUp := slices.Index(p.CallNames(), "syz_io_uring_setup")
		last := p.Calls[len(p.Calls)-1]
		if !last.EntersRing() || last.Args[0].Source != p.Calls[setUp].Ret || last.Args[1].Val != 1 {
			t.Fatal(p.Text())
		}
	}
}
