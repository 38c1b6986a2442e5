// Package schedule says where the guests' time goes: to which area and stored program, and which calls
// are held back for crashing, hanging or being slow.
package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"

	"longtail/internal/fuzz/pool"
	"longtail/internal/prog"
)

// Areas has one area for each description file, one for each file system that has images, and one for USB.
// Time is shared by area, so that a small driver is not drowned by the thousands of programs that a network
// stack yields.
type Areas struct {
	All []*Area

	bandit *Bandit
	// byCall goes by ID.
	byCall []*Area
}

// AreaFloor is the part of the time that is split by weight: a deep bug gives no sign of itself until it is hit.
const AreaFloor = 0.5

// Most of the kernel's open bugs lie in file systems and in drivers of USB devices.
const imageWeight, usbWeight = 8, 16

// One bug is the best sign of another nearby, so the first gives its area the weight of a file system, and each
// doubles it, up to this. A repeat takes nothing off: the area is charged for the lost guest, and a shallow bug must
// not hide its neighbours.
const maxWeight = 64

// NewAreas sorts the enabled calls into areas.
func NewAreas(target *prog.Target, enabled []*prog.Syscall, generator *prog.Generator) *Areas {
	areas := &Areas{byCall: make([]*Area, len(target.Syscalls))}
	byName := map[string]*Area{}
	for _, call := range enabled {
		name := areaName(call)
		if byName[name] == nil {
			byName[name] = &Area{Name: name}
			areas.All = append(areas.All, byName[name])
		}
		areas.byCall[call.ID] = byName[name]
		if generator.Weight(call) > 0 {
			byName[name].take(call)
		}
	}
	var weights []int
	for _, a := range areas.All {
		weights = append(weights, a.firstWeight())
	}
	areas.bandit = NewBandit(weights, AreaFloor)
	for i, a := range areas.All {
		a.Arm = areas.bandit.Arm(i)
	}
	return areas
}

func areaName(call *prog.Syscall) string {
	switch {
	case len(call.Images) > 0:
		_, variant, _ := strings.Cut(call.Name, "$")
		return "image " + variant
	case strings.HasPrefix(call.CallName, "syz_usb_"):
		return "USB devices"
	}
	return call.File
}

func (a *Area) take(call *prog.Syscall) {
	a.calls = append(a.calls, call)
	if len(call.Images) > 0 {
		a.Mounts = append(a.Mounts, call)
		a.Narrow = true
	}
	if call.CallName == prog.USBConnect {
		a.Connects = append(a.Connects, call)
	}
}

func (a *Area) firstWeight() int {
	switch {
	case len(a.Mounts) > 0:
		return imageWeight
	case len(a.Connects) > 0:
		return usbWeight
	}
	return 1
}

// Choose returns the area whose turn it is.
func (s *Areas) Choose(rnd *rand.Rand) *Area { return s.All[s.bandit.Choose(rnd)] }

// Any returns each area as often as any other.
func (s *Areas) Any(rnd *rand.Rand) *Area { return s.All[rnd.IntN(len(s.All))] }

// Of returns the area of a program that matters for one of its calls, or nil if that is not enabled.
func (s *Areas) Of(calls []*prog.Syscall, call int) *Area {
	return s.byCall[calls[subjectOf(calls, call)].ID]
}

// subjectOf returns the mount or the connection that a call works on, or else the call itself.
func subjectOf(calls []*prog.Syscall, call int) int {
	subject := slices.IndexFunc(calls[:call], func(c *prog.Syscall) bool {
		return len(c.Images) > 0 || c.CallName == prog.USBConnect
	})
	if subject < 0 {
		return call
	}
	return subject
}

// Added implements pool.Listener.
func (s *Areas) Added(e *pool.Entry) { s.Of(e.Calls, e.Call).Add(e, 1) }

// Removed implements pool.Listener.
func (s *Areas) Removed(e *pool.Entry) { s.Of(e.Calls, e.Call).remove(e) }

// Favour gives more of the time to the area of a program that has shown a new crash, in a call or, with -1, in none.
func (s *Areas) Favour(p *prog.Prog, call int) {
	if a := s.Of(p.Syscalls(), culprit(p, call)); a != nil {
		a.Arm.weight.Store(min(max(2*a.Arm.weight.Load(), imageWeight), maxWeight))
	}
}
