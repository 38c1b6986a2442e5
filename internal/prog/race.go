package prog

import "slices"

// Each rerun is one more chance for the scheduler to switch threads inside the window.
const raceReruns = 32

// setUpsOf returns the earlier calls that were given one of c's resources. What set a resource up
// is the likeliest to pull it away from under a call that uses it.
func setUpsOf(c *Call, earlier []*Call) []*Call {
	used := c.Uses()
	return slices.DeleteFunc(slices.Clone(earlier), func(other *Call) bool { return !other.usesAny(used) })
}

// RacedWithSetUp returns p up to a call, which runs beside a repeat of one of the calls that set
// its resources up. nth counts those from the latest, at 0; past the last, the result is nil.
func (p *Prog) RacedWithSetUp(call, nth int) *Prog {
	raced := p.Filter(func(i int) bool { return i <= call })
	first := raced.Calls[call]
	setUps := setUpsOf(first, raced.Calls[:call])
	if nth >= len(setUps) || len(raced.Calls) >= MaxCalls {
		return nil
	}
	rival := new(cloner).call(setUps[len(setUps)-1-nth])
	first.Props, rival.Props = Props{Async: true, Rerun: raceReruns}, Props{Rerun: raceReruns}
	raced.Calls = append(raced.Calls, rival)
	return raced
}

// race follows the last call built, which is first, with a rival that runs beside it.
func (b *builder) race(first *Call) {
	setUps := setUpsOf(first, b.calls[:len(b.calls)-1])
	switch {
	case len(setUps) > 0 && b.oneIn(2):
		b.calls = append(b.calls, new(cloner).call(setUps[b.rnd.IntN(len(setUps))]))
	case b.oneIn(2):
		b.repeat(first)
	default:
		b.call(b.nextCall())
	}
	// The rival's makers, if it has any, must not wait for the race.
	index := slices.Index(b.calls, first)
	rival := b.calls[len(b.calls)-1]
	if index != len(b.calls)-2 || first.Ret != nil {
		first = new(cloner).call(first)
		b.calls = slices.Insert(b.calls, len(b.calls)-1, first)
	}
	first.Props = Props{Async: true}
	rival.Props = (Props{})
	if b.oneIn(2) {
		first.Props.Rerun, rival.Props.Rerun = raceReruns, raceReruns
	}
}
