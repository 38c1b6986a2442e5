package syzlang

import (
	"maps"
	"slices"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// lookup returns the value of a number or a named constant, and notes the use of the name.
func (c *compiler) lookup(n *node) (value uint64, ok bool) {
	switch {
	case n.kind == nodeNumber:
		return n.value, true
	case n.kind != nodeName || len(n.args) > 0:
		panic(n.errorf("", "expected a number or a constant"))
	case n.text == "PTR_SIZE":
		return c.arch.PtrSize, true
	}
	if _, seen := c.used[n.file][n.text]; !seen {
		c.used[n.file][n.text] = n.pos
	}
	value, ok = c.consts.values[n.text]
	return value, ok
}

// constant is lookup for places that need some value. As in syzkaller, a missing one counts as 1.
func (c *compiler) constant(n *node) uint64 {
	value, ok := c.lookup(n)
	if !ok {
		c.missing = n.text
		return 1
	}
	return value
}

// bounds reads "n" or "low:high".
func (c *compiler) bounds(n *node) (low, high uint64) {
	low = c.constant(n)
	switch len(n.colon) {
	case 0:
		return low, low
	case 1:
		return low, c.constant(n.colon[0])
	}
	panic(n.colon[1].errorf("write low:high", "a range has two ends"))
}

// counts is bounds for a number of elements, bytes or pages.
func (c *compiler) counts(n *node) (low, high uint64) {
	low, high = c.bounds(n)
	if c.missing != "" {
		low = min(low, high)
	}
	if low > high || high > maxTypeSize {
		panic(n.errorf("", "bad count: it must rise, and stay within %d", uint64(maxTypeSize)))
	}
	return low, high
}

func (c *compiler) set(n *node) *decl {
	d := c.sets[n.text]
	if n.kind != nodeName || !n.bare() || d == nil {
		panic(n.errorf(diag.DidYouMean(n.text, maps.Keys(c.sets)), "unknown set %q", n.text))
	}
	return d
}

func (c *compiler) nestedSet(n *node) *decl {
	if n.kind != nodeName {
		return nil
	}
	return c.sets[n.text]
}

func (c *compiler) isStringSet(d *decl) bool {
	c.enter(d.pos)
	defer c.leave()
	if nested := c.nestedSet(d.values[0]); nested != nil {
		return c.isStringSet(nested)
	}
	return d.values[0].kind == nodeString
}

// intSet returns the members that have a value on this architecture, each with its first name or "".
func (c *compiler) intSet(d *decl) map[uint64]string {
	if values, ok := c.intSets[d]; ok {
		return values
	}
	c.enter(d.pos)
	defer c.leave()
	values := map[uint64]string{}
	for _, n := range slices.Backward(d.values) {
		if nested := c.nestedSet(n); nested != nil {
			members := c.intSet(nested)
			c.spend(n.pos, len(members))
			maps.Copy(values, members)
		} else if value, ok := c.lookup(n); ok {
			values[value] = n.symbol()
		}
	}
	c.intSets[d] = values
	return values
}

func (c *compiler) stringSet(d *decl) []string {
	c.enter(d.pos)
	defer c.leave()
	c.spend(d.pos, len(d.values))
	var values []string
	for _, n := range d.values {
		switch nested := c.nestedSet(n); {
		case nested != nil:
			values = append(values, c.stringSet(nested)...)
		case n.kind == nodeString:
			values = append(values, n.text)
		default:
			panic(n.errorf("", "%s is used as a set of strings, and this is no string", d.name))
		}
	}
	return values
}

type resource struct {
	*prog.Resource
	base prog.IntCommon
	// special is Values without the 0 that stands in when there are none.
	special []uint64
}

func (c *compiler) resource(d *decl) *resource {
	if r := c.resources[d.name]; r != nil {
		return r
	}
	c.enter(d.pos)
	defer c.leave()
	r := &resource{Resource: &prog.Resource{Name: d.name}}
	if parentDecl := c.types[d.typ.text]; parentDecl != nil && parentDecl.kind == declResource {
		parent := c.resource(parentDecl)
		r.base = parent.base
		r.Lineage = slices.Clone(parent.Lineage)
		r.special = slices.Clone(parent.special)
	} else {
		r.base = c.baseInt(d.typ)
	}
	r.Lineage = append(r.Lineage, d.name)
	for _, n := range d.values {
		if value, ok := c.lookup(n); ok {
			r.special = append(r.special, value)
		}
	}
	r.Values = r.special
	if len(r.Values) == 0 {
		r.Values = []uint64{0}
	}
	c.resources[d.name] = r
	return r
}
