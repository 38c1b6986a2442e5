package prog

import "slices"

// The calls by which a request of io_uring is queued, and handed to the kernel.
const ringSubmit, ringEnter = "syz_io_uring_submit", "io_uring_enter"

// EntersRing reports whether a call hands the kernel the requests that earlier ones have queued.
func (c *Call) EntersRing() bool { return c.Meta.CallName == ringEnter }

// enterRing ends a program with io_uring_enter, if its last request would otherwise only be queued.
func (g *Generator) enterRing(p *Prog) {
	var ring *Arg
	var queued uint64
	for _, c := range p.Calls {
		switch {
		case c.EntersRing():
			queued = 0
		case c.Meta.CallName == ringSubmit && len(c.Args) > 1 && c.Args[1].Source != nil:
			ring = c.Args[1].Source
			queued++
		}
	}
	if queued == 0 || len(p.Calls) >= MaxCalls {
		return
	}
	meta := g.target.Syscall(ringEnter)
	setUp := slices.IndexFunc(p.Calls, func(c *Call) (makes bool) {
		c.eachSource(func(a *Arg) { makes = makes || a == ring })
		return makes && c.Ret != nil
	})
	if meta == nil || g.Weight(meta) == 0 || setUp < 0 || len(meta.Args) < 4 || !isResource(meta.Args[0].Type) {
		return
	}
	const getEvents = 1 // IORING_ENTER_GETEVENTS
	enter := g.target.DefaultProg(meta).Calls[0]
	enter.eachArg(func(a *Arg) { a.unplaced = isPointer(a) })
	enter.Args[0].Source = p.Calls[setUp].Ret
	// It waits for one completion, which gives the kernel's workers their turn.
	for i, value := range []uint64{0, queued, 1, getEvents} {
		enter.Args[i].Val = value
	}
	p.Calls = append(p.Calls, enter)
}

func isResource(t Type) bool {
	_, ok := t.(*ResourceType)
	return ok
}
