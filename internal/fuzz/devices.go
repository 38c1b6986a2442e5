package fuzz

import (
	"slices"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// What the kernel reads from a disk or a USB device holds more bugs than any argument, and the ordinary
// mutations seldom reach it. So in an area of such calls, most programs come from a strategy for that input.
const imageShare, usbShare = 0.7, 0.6

// hostileInput returns the strategy that takes the place of the bandit's choice, if one does.
func (s *source) hostileInput(from origin) strategy {
	switch roll := s.rnd.Float64(); {
	case from.strategy == followHints:
	case len(from.area.mounts) > 0 && roll < imageShare:
		return corruptImages
	case len(from.area.connects) > 0 && roll < usbShare:
		return plugDevices
	}
	return from.strategy
}

// nextImage changes a stored image or, since each change makes a mount less likely, a sound one.
func (s *source) nextImage(from origin) func() *exec.Request {
	mount := from.area.mounts[s.rnd.IntN(len(from.area.mounts))]
	parent := func() *prog.Prog { return nil }
	if len(from.area.entries) > 0 && s.rnd.IntN(2) == 0 {
		parent = from.area.pick(s.rnd).prog
	}
	return func() *exec.Request { return s.attempt(s.generator.Corrupt(s.rnd, parent(), mount), from) }
}

// nextDevice connects a new device. The plain call sorts first, and stands for all vendors' drivers.
func (s *source) nextDevice(from origin) func() *exec.Request {
	connect := from.area.connects[s.rnd.IntN(len(from.area.connects))]
	if s.rnd.IntN(2) == 0 {
		connect = from.area.connects[0]
	}
	return func() *exec.Request { return s.attempt(s.generator.Plug(s.rnd, connect), from) }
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
