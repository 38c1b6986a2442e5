package prog

import (
	"math/rand/v2"

	"longtail/internal/usbid"
)

// USBConnect is the pseudo-syscall that plugs a device in. Its third argument points to the descriptors.
const USBConnect = "syz_usb_connect"

// SetUSBTables gives the IDs that the kernel's drivers claim. It must come before any other use.
func (g *Generator) SetUSBTables(tables []usbid.Table) { g.usbTables = tables }

// identify gives a new device an ID that some driver claims. Every driver is as likely as any other,
// however long its table.
func (b *builder) identify(c *Call) {
	const descriptorsArg, draws = 2, 30
	if len(b.usbTables) == 0 || len(c.Args) <= descriptorsArg || b.oneIn(10) {
		return
	}
	// owners has, for each byte of the descriptors, its number and the byte's place in that.
	type owner struct {
		*Arg
		shift uint64
	}
	owners := map[int]owner{}
	c.walk(func(a *Arg, at place) {
		if _, isNumber := a.Type.(Scalar); isNumber && at.pointer == c.Args[descriptorsArg] {
			for i := range a.Size() {
				owners[int(at.offset+i)] = owner{a, 8 * i}
			}
		}
	})
	isFixed := func(o owner) bool {
		_, isConst := o.Type.(*ConstType)
		return isConst
	}
	fits := func(id usbid.ID) bool {
		for offset, value := range id {
			if o := owners[offset]; o.Arg == nil || isFixed(o) && byte(o.Val>>o.shift) != value {
				return false
			}
		}
		// A device that is described as one of a class is for that class's drivers.
		_, namesClass := id[usbid.InterfaceClassAt]
		class := owners[usbid.InterfaceClassAt]
		return namesClass || class.Arg == nil || !isFixed(class)
	}
	for range draws {
		id := pick(b.rnd, pick(b.rnd, b.usbTables))
		if !fits(id) {
			continue
		}
		for offset, value := range id {
			o := owners[offset]
			o.Val = o.Val&^(0xff<<o.shift) | uint64(value)<<o.shift
		}
		return
	}
}

// Plug returns a program that connects a new device, and then plays it for a few calls.
func (g *Generator) Plug(rnd *rand.Rand, connect *Syscall) *Prog {
	b := g.newBuilder(rnd, nil)
	device := b.call(connect).Ret
	if device == nil {
		return b.finish(nil)
	}
	// Most probes go no further until their requests are answered.
	for _, call := range b.takers[connect.Ret.Resource.Name] {
		if call.CallName == "syz_usb_serve" {
			b.tame = true
			b.latest = device
			b.call(call)
			b.tame = false
			break
		}
	}
	b.burst(rnd.IntN(4))
	return b.finish(nil)
}
