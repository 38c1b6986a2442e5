package prog

import (
	"hash/maphash"
	"slices"

	"longtail/internal/fsimage"
)

var featureSeed = maphash.MakeSeed()

// Features returns, sorted, a hash for each thing that can be said of a program's first calls: that
// it makes a call, that a field has a value, that a place in an image differs from what mkfs left there.
// Programs that fail in one way share the features that matter. The hashes hold only within a process.
func (p *Prog) Features(calls int) []uint64 {
	type feature struct {
		call  *Syscall
		field Type
		value uint64
	}
	var hashes []uint64
	for _, c := range p.Calls[:calls] {
		add := func(field Type, value uint64) {
			hashes = append(hashes, maphash.Comparable(featureSeed, feature{c.Meta, field, value}))
		}
		add(nil, 0)
		c.eachArg(func(a *Arg) {
			switch t := a.Type.(type) {
			case *IntType, *FlagsType, *UnionType:
				add(t, a.Val)
			case *BufferType:
				if t.Kind == BufferString && len(t.Values) > 1 {
					add(t, maphash.String(featureSeed, a.Data))
				}
			}
		})
		if img := c.Image(); img != nil {
			add(nil, -uint64(img.Size()))
		}
		for _, offset := range c.ImageChanges() {
			add(nil, uint64(offset)+1)
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// ImageChanges returns the places where a call's image differs from the one of Meta.Images that is most like it.
func (c *Call) ImageChanges() (fewest []int) {
	img := c.Image()
	if img == nil {
		return nil
	}
	found := false
	for _, data := range c.Meta.Images {
		original, _ := fsimage.Inflate(data)
		if original.Size() != img.Size() {
			continue
		}
		if changes, ok := img.Changes(original); ok && (!found || len(changes) < len(fewest)) {
			fewest = changes
			found = true
		}
	}
	return fewest
}
