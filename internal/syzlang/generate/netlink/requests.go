package netlink

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// The flags of a message's header.
const (
	flagRequest = 0x1
	flagAck     = 0x4
	flagReplace = 0x100
	flagExcl    = 0x200
	flagDump    = 0x300
	flagCreate  = 0x400
	flagAppend  = 0x800
)

// request is one operation, sent as a do or as a dump.
type request struct {
	*operation
	command uint64
	dump    bool
	listed  []word
}

// requests reports whether the family has any.
func (g *generator) requests() bool {
	most := uint64(math.MaxUint8)
	if g.raw() {
		most = math.MaxUint16
	}
	var all []request
	command := uint64(1)
	for i := range g.Operations.List {
		op := &g.Operations.List[i]
		var do, dump exchange
		g.decode(&op.Do, &do)
		g.decode(&op.Dump, &dump)
		// The directional model numbers requests apart from what the kernel sends.
		if g.Operations.EnumModel.text != "directional" {
			command = g.bounded(op.Value, command, most)
		} else if op.Do.IsZero() && op.Dump.IsZero() {
			continue
		} else {
			command = g.bounded(cmp.Or(do.Request.Value, dump.Request.Value), command, most)
		}
		if !op.Do.IsZero() {
			all = append(all, request{op, command, false, do.Request.Attributes})
		}
		if !op.Dump.IsZero() {
			all = append(all, request{op, g.bounded(dump.Request.Value, command, most), true, dump.Request.Attributes})
		}
		command++
	}
	begin := slices.IndexFunc(all, func(r request) bool { return r.Name.text == "batch-begin" })
	end := slices.IndexFunc(all, func(r request) bool { return r.Name.text == "batch-end" })
	for i, r := range all {
		message := g.message(r)
		if g.raw() && begin >= 0 && end >= 0 && i != begin && i != end && !r.reads() {
			message = fmt.Sprintf("%s[%d, %s]", g.batch(all[begin].command, all[end].command), r.command>>8, message)
		}
		g.out.Call("sendmsg", r.name(), "", "fd "+g.socket, fmt.Sprintf("message ptr[in, %s[%s]]", g.msghdr(), message),
			"flags const[0]")
	}
	return len(all) > 0
}

func (r request) name() string {
	if r.dump {
		return r.Name.text + "_dump"
	}
	return r.Name.text
}

func (r request) reads() bool { return r.dump || strings.HasPrefix(r.Name.text, "get") }

func (g *generator) message(r request) string {
	kind := g.familyID
	if g.raw() {
		kind = fmt.Sprintf("const[%#x, int16]", r.command)
	}
	fields := emit.Fields("len", "bytesize[parent, int32]", "type", kind, "flags", g.messageFlags(r), "seq",
		"const[0, int32]", "pid", "const[0, int32]")
	if !g.raw() {
		version := *cmp.Or(g.Version, new(uint8(1)))
		fields = append(fields, emit.Fields("cmd", fmt.Sprintf("const[%d, int8]", r.command), "version",
			fmt.Sprintf("const[%d, int8]", version), "reserved", "const[0, int16]")...)
	}
	header := cmp.Or(r.FixedHeader, g.Operations.FixedHeader)
	fields = append(fields, g.fixedHeader(header)...)
	if set := find(g, g.sets, "attribute set", r.AttributeSet); set != nil {
		scope := emit.Scope{}
		for _, field := range fields {
			scope.Unique(field.Name)
		}
		attrs := g.listed(r, set, g.definitions[header.text])
		// By custom the first attribute says which object is meant, so little works without it.
		fields = append(fields, g.attributes(r.name(), set, attrs, scope, !r.dump && len(r.listed) > 0)...)
	}
	name := g.out.TypeName(r.name() + "_request")
	g.out.Struct(name, fields, "packed", "align[4]")
	return name
}

// listed returns the attributes that a request takes.
func (g *generator) listed(r request, set *attributeSet, header *definition) (attrs []*attribute) {
	g.spend(r.Name, len(set.Attributes))
	index, seen := set.index(), map[*attribute]bool{nil: true}
	add := func(a *attribute) {
		if !seen[a] {
			attrs = append(attrs, a)
			seen[a] = true
		}
	}
	for _, name := range r.listed {
		inHeader := header != nil &&
			slices.ContainsFunc(header.Members, func(m attribute) bool { return m.Name.text == name.text })
		if !inHeader {
			add(find(g, index, "attribute", name))
		}
	}
	// A raw family has one policy for all its changes, and its lists name only a few attributes.
	if g.raw() && !r.reads() {
		for i := range set.Attributes {
			add(&set.Attributes[i])
		}
	}
	return attrs
}

func (g *generator) messageFlags(r request) string {
	const do = flagRequest | flagAck
	switch {
	case r.dump:
		return fmt.Sprintf("const[%#x, int16]", flagRequest|flagDump)
	case !g.raw() || !strings.HasPrefix(r.Name.text, "new"):
		return fmt.Sprintf("const[%#x, int16]", do)
	}
	return "flags[" + g.out.Set("new", "new_flags", []emit.Constant{
		{Name: "change", Value: do},
		{Name: "create", Value: do | flagCreate},
		{Name: "create only", Value: do | flagCreate | flagExcl},
		{Name: "replace", Value: do | flagCreate | flagReplace},
		{Name: "append", Value: do | flagCreate | flagAppend},
	}) + ", int16]"
}

func (g *generator) fixedHeader(name word) []emit.Field {
	header := g.structure(name)
	if header == "" {
		return nil
	}
	aligned := g.out.Once("aligned", "aligned", func(name string) {
		g.out.Struct(name+"[T]", emit.Fields("value", "T"), "align[4]")
	})
	return emit.Fields("fixed_header", aligned+"["+header+"]")
}

func (g *generator) msghdr() string {
	iovec := g.out.Once("iovec", "iovec", func(name string) {
		g.out.Struct(name+"[MESSAGE]", emit.Fields("base", "ptr[in, MESSAGE]", "len", "bytesize[base, intptr]"))
	})
	return g.out.Once("msghdr", "msghdr", func(name string) {
		g.out.Struct(name+"[MESSAGE]", emit.Fields(
			"name", "const[0, intptr]", "namelen", "const[0, int32]",
			"iov", "ptr[in, "+iovec+"[MESSAGE]]", "iovlen", "const[1, intptr]",
			"control", "const[0, intptr]", "controllen", "const[0, intptr]", "flags", "const[0, int32]"))
	})
}

// batch declares the frame that netfilter wants around a change: two messages that name its subsystem.
func (g *generator) batch(begin, end uint64) string {
	mark := g.out.Once("batch mark", "batch_mark", func(name string) {
		g.out.Struct(name+"[TYPE, SUBSYSTEM]", emit.Fields(
			"len", "bytesize[parent, int32]", "type", "const[TYPE, int16]", "flags",
			fmt.Sprintf("const[%d, int16]", flagRequest),
			"seq", "const[0, int32]", "pid", "const[0, int32]", "family", "const[0, int8]", "version", "const[0, int8]",
			"res_id", "const[SUBSYSTEM, int16be]"))
	})
	return g.out.Once("batch", "batch", func(name string) {
		g.out.Struct(name+"[SUBSYSTEM, MESSAGE]", emit.Fields(
			"begin", fmt.Sprintf("%s[%#x, SUBSYSTEM]", mark, begin), "change", "MESSAGE", "end",
			fmt.Sprintf("%s[%#x, SUBSYSTEM]", mark, end)), "packed")
	})
}
