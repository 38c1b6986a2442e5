package netlink

import (
	"fmt"
	"slices"

	"longtail/internal/syzlang/generate/emit"
)

const (
	flagNested = 0x8000
	// Up to this many attributes get a field each. One bad value fails a whole request, so longer
	// lists become a union, of which a message holds a few.
	maxSeparate = 6
	maxRepeats  = 4
)

// attributes returns the fields that hold some of a set's attributes.
func (g *generator) attributes(
	base string, set *attributeSet, attrs []*attribute, scope emit.Scope, needFirst bool,
) (fields []emit.Field) {
	g.spend(set.Name, len(attrs))
	// A selector is sent with the sub-message that it selects.
	selectors := map[string]bool{}
	for _, a := range attrs {
		selectors[a.Selector.text] = g.subMessages[a.SubMessage.text] != nil
	}
	attrs = slices.DeleteFunc(slices.Clone(attrs), func(a *attribute) bool {
		return a.Type.text == "pad" || a.Type.text == "unused" || selectors[a.Name.text] && a.Type.text == "string"
	})
	if needFirst && len(attrs) > 0 && !attrs[0].Multi && attrs[0].Type.text != "flag" {
		fields = emit.Fields(scope.Unique(attrs[0].Name.text), g.attribute(set, attrs[0]))
		attrs = attrs[1:]
	}
	if len(attrs) <= maxSeparate {
		for _, a := range attrs {
			most := 1
			if a.Multi {
				most = maxRepeats
			}
			fields = append(fields, emit.Field{
				Name: scope.Unique(a.Name.text), Type: fmt.Sprintf("array[%s, 0:%d]", g.attribute(set, a), most),
			})
		}
		return fields
	}
	key := "union " + set.Name.text
	for _, a := range attrs {
		key += fmt.Sprint(" ", a.id)
	}
	union := g.out.Once(key, base+"_attr", func(name string) {
		var options []emit.Field
		names := emit.Scope{}
		for _, a := range attrs {
			options = append(options, emit.Field{Name: names.Unique(a.Name.text), Type: g.attribute(set, a)})
		}
		g.out.Union(name, options, "varlen")
	})
	return append(fields, emit.Field{Name: scope.Unique("attrs"), Type: "array[" + union + "]"})
}

// enter guards the declaration of a set or a struct. The caller defers leave.
func (g *generator) enter(at word, key string) {
	g.open = append(g.open, key)
	if len(g.open) > maxDepth {
		g.fail(at, "flatten it", "attributes and structs nest more than %d deep", maxDepth)
	}
}

func (g *generator) leave() { g.open = g.open[:len(g.open)-1] }

// recursive is Once for a list of attributes, which may hold itself. syzkaller allows that only
// through an array of any length.
func (g *generator) recursive(at word, key, base string, declare func(name string)) string {
	name := g.out.Once(key, base, func(name string) {
		g.enter(at, key)
		defer g.leave()
		declare(name)
	})
	if slices.Contains(g.open, key) {
		return "array[" + name + "]"
	}
	return name
}

// nest returns the type that holds any attributes of a set.
func (g *generator) nest(name word) string {
	set := find(g, g.sets, "attribute set", name)
	if set == nil {
		return "array[int8]"
	}
	return g.recursive(name, "nest "+name.text, name.text, func(declared string) {
		var attrs []*attribute
		for i := range set.Attributes {
			attrs = append(attrs, &set.Attributes[i])
		}
		g.out.Struct(declared, g.attributes(name.text, set, attrs, emit.Scope{}, false), "packed")
	})
}

func (g *generator) template(base, kind string) string {
	return g.out.Once(base, base, func(name string) {
		// The length leaves out the padding at the end.
		g.out.Struct(name+"[TYPE, PAYLOAD]", emit.Fields("len",
			"offsetof[end, int16]", "type", kind, "payload", "PAYLOAD", "end", "void"), "packed", "align[4]")
	})
}

func (g *generator) framed(id uint64, payload string) string {
	return fmt.Sprintf("%s[%#x, %s]", g.template("nlattr", "const[TYPE, int16]"), id, payload)
}

// attribute returns the type of a whole attribute: its header, payload and padding.
func (g *generator) attribute(set *attributeSet, a *attribute) string {
	switch a.Type.text {
	case "nest", "nest-type-value":
		return g.framed(a.id|flagNested, g.payload(a, a.Type))
	case "indexed-array", "array-nest":
		item, first := *a, 1
		item.SubType = (word{})
		if a.Nested.text != "" {
			item.Type.text = "nest"
			first |= flagNested
		} else {
			item.Type = a.SubType
		}
		items := fmt.Sprintf("array[%s[int16[%#x:%#x], %s], 1:%d]",
			g.template("nlitem", "TYPE"), first, first+maxRepeats-1, g.payload(&item, item.Type), maxRepeats)
		return g.framed(a.id|flagNested, items)
	case "sub-message":
		if message := find(g, g.subMessages, "sub-message", a.SubMessage); message != nil {
			return g.subMessage(set, a, message)
		}
	}
	return g.framed(a.id, g.payload(a, a.Type))
}

// subMessage returns a union of the formats, each after the selector that announces it.
func (g *generator) subMessage(set *attributeSet, a *attribute, message *subMessage) string {
	return g.recursive(a.Name, fmt.Sprintf("sub-message %d %s", a.id, set.Name.text), set.Name.text+"_"+a.Name.text,
		func(name string) {
			g.spend(a.Name, len(message.Formats)+len(set.Attributes))
			selector := set.index()[a.Selector.text]
			var options []emit.Field
			scope := emit.Scope{}
			for i, f := range message.Formats {
				id := a.id
				if f.FixedHeader.text == "" {
					id |= flagNested
				}
				option := g.framed(id, g.format(fmt.Sprintf("format %d %s", i, message.Name.text), f))
				if selector != nil && selector.Type.text == "string" {
					selected := g.out.Once("selected", "selected", func(name string) {
						g.out.Struct(name+"[SELECTOR, MESSAGE]",
							emit.Fields("selector", "SELECTOR", "message", "MESSAGE"), "packed")
					})
					option = fmt.Sprintf("%s[%s, %s]",
						selected, g.framed(selector.id, g.out.Strings("", f.Value.text)), option)
				}
				options = append(options, emit.Field{Name: scope.Unique(f.Value.text), Type: option})
			}
			g.out.Union(name, options, "varlen")
		})
}

func (g *generator) format(key string, f format) string {
	switch {
	case f.FixedHeader.text == "" && f.AttributeSet.text == "":
		return "void"
	case f.FixedHeader.text == "":
		return g.nest(f.AttributeSet)
	}
	return g.recursive(f.Value, key, f.Value.text+"_message", func(name string) {
		fields := g.fixedHeader(f.FixedHeader)
		if f.AttributeSet.text != "" {
			fields = append(fields, emit.Field{Name: "attrs", Type: g.nest(f.AttributeSet)})
		}
		g.out.Struct(name, fields, "packed")
	})
}
