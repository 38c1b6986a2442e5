package prog

import (
	"cmp"
	"slices"
)

// Pointees start on this boundary unless their type asks for more.
const pointeeAlign = 64

type span struct{ start, end uint64 }

// placePointers gives each unplaced pointee the lowest free address. Keeping programs compact
// keeps small the memory that an executor must clear between them.
func (p *Prog) placePointers() {
	var taken []span
	var waiting []*Arg
	for _, c := range p.Calls {
		c.eachArg(func(a *Arg) {
			switch {
			case !isPointer(a) || a.IsSpecial():
				a.unplaced = false
			case a.unplaced:
				waiting = append(waiting, a)
			default:
				taken = append(taken, span{a.Val, a.Val + a.Inner[0].Size()})
			}
		})
	}
	slices.SortFunc(taken, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	// The search never moves back, which keeps programs with thousands of pointers linear.
	var next uint64
	for _, a := range waiting {
		size, align := max(a.Inner[0].Size(), 1), max(a.Inner[0].Type.Common().Align, pointeeAlign)
		for next = roundUp(next, align); len(taken) > 0 && taken[0].start < next+size; taken = taken[1:] {
			next = roundUp(max(next, taken[0].end), align)
		}
		if next+size > DataSize {
			next = 0
		}
		a.Val = next
		a.unplaced = false
		next += size
	}
}

// Footprint returns how far into the data area the program's pointees reach, and whether it
// also hands the kernel whole pages.
func (p *Prog) Footprint() (end uint64, pages bool) {
	for _, c := range p.Calls {
		c.eachArg(func(a *Arg) {
			switch a.Type.(type) {
			case *PtrType:
				if !a.IsSpecial() && a.Val != ImagesForExecutor.address {
					end = max(end, a.Val+a.Inner[0].Size())
				}
			case *VmaType:
				pages = pages || !a.IsSpecial()
			}
		})
	}
	return min(end, DataSize), pages
}
