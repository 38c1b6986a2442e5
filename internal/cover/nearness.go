package cover

import "slices"

// Level says how near a block is to some code that a run is aimed at.
type Level uint8

// The levels, from far to near.
const (
	Far Level = iota
	SameDirectory
	ThirdCaller
	SameFile
	SecondCaller
	InCaller
	AtCall
	Inside
	OnLine
)

func (l Level) String() string {
	return [...]string{
		"nowhere near", "its directory", "a distant caller", "its file", "a caller's caller", "a caller",
		"a call of it", "inside", "inside",
	}[l]
}

// MaxGoals is how many pieces of code can be told apart.
const MaxGoals = 16

// Levels holds a level for each goal.
type Levels [MaxGoals]Level

// Raise lifts each level to the other's.
func (l *Levels) Raise(other *Levels) {
	for goal, level := range other {
		l[goal] = max(l[goal], level)
	}
}

// AnyReaches reports whether, for some goal, the level is near at all and up to its bar.
func (l *Levels) AnyReaches(bars *Levels) bool {
	for goal, level := range l {
		if level > Far && level >= bars[goal] {
			return true
		}
	}
	return false
}

// Nearness is a flat table of blocks' levels. Blocks with the same levels share a class.
type Nearness struct {
	classes []Levels
	// table has an entry for each 4 bytes from first on, since no call is shorter.
	first uint32
	table []uint16
}

// NewNearness takes the levels of blocks by their keys.
func NewNearness(levels map[uint32]*Levels) *Nearness {
	n, last := &Nearness{classes: []Levels{{}}, first: 1 << setBits}, uint32(0)
	for key := range levels {
		n.first = min(n.first, key)
		last = max(last, key)
	}
	if len(levels) > 0 {
		n.table = make([]uint16, (last-n.first)/4+1)
	}
	known := map[Levels]uint16{}
	for key, each := range levels {
		if known[*each] == 0 && len(n.classes) < 1<<16 {
			known[*each] = uint16(len(n.classes))
			n.classes = append(n.classes, *each)
		}
		n.table[(key-n.first)/4] = known[*each]
	}
	return n
}

// Of returns nil for a block that is far from all goals.
func (n *Nearness) Of(block uint64) *Levels {
	if i := (Key(block) - n.first) / 4; int(i) < len(n.table) && n.table[i] != 0 {
		return &n.classes[n.table[i]]
	}
	return nil
}

// Surrounds reports whether an address lies shortly after a block that is at least in a goal's file.
func (n *Nearness) Surrounds(address uint64) bool {
	const longBlock = 512
	for back := uint64(0); back < longBlock; back += 4 {
		if levels := n.Of(address - back); levels != nil {
			return slices.Max(levels[:]) >= SameFile
		}
	}
	return false
}

// Reached returns the highest levels of a trace.
func (n *Nearness) Reached(trace []uint64) (reached Levels) {
	n.EachNear(trace, func(_ uint64, _ uint32, levels *Levels) { reached.Raise(levels) })
	return reached
}

// EachNear visits the edges of a trace that lead to blocks near some goal.
func (n *Nearness) EachNear(trace []uint64, visit func(block uint64, edge uint32, levels *Levels)) {
	var previous uint64
	for _, pc := range trace {
		if levels := n.Of(pc); levels != nil {
			visit(pc, edge(previous, pc), levels)
		}
		previous = pc
	}
}
