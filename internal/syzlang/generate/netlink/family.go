// Package netlink describes a netlink family from its YAML specification.
package netlink

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/syzlang/generate/emit"
)

// Options adjusts a description.
type Options struct {
	// Name replaces the family's in the names of calls and types.
	Name string
	// OnBuiltin makes the family's socket a kind of the built-in sock.
	OnBuiltin bool
}

// generator's methods panic with a *diag.Error.
type generator struct {
	spec
	path  string
	lines []string
	out   *emit.File

	definitions map[string]*definition
	sets        map[string]*attributeSet
	subMessages map[string]*subMessage
	// open holds the structs and sets that are being declared, outermost first.
	open []string
	// fields counts what was declared, since many requests can each repeat a large set.
	fields int

	socket, familyID string
}

// Describe returns the calls that send each request of a specification. Messages name it by path.
func Describe(path, text string, options Options) (*emit.File, error) {
	text = diag.Normalize(text)
	g := &generator{path: path, lines: strings.Split(text, "\n")}
	hasRequests := false
	if err := diag.Catch[*diag.Error](func() {
		g.parse(text)
		g.out = emit.NewFile(cmp.Or(options.Name, g.Name.text))
		g.index()
		g.connect(options.OnBuiltin)
		hasRequests = g.requests()
	}); err != nil {
		return nil, err
	}
	// This is no *diag.Error, since the file is well formed.
	if !hasRequests {
		return nil, fmt.Errorf("%s: no operation of %.100q is a request; give one a do or a dump", path, g.Name.text)
	}
	return g.out, nil
}

const maxNotes = 50

// note is for flaws that leave the rest usable. The kernel's own specifications have some.
func (g *generator) note(at word, hint, format string, args ...any) {
	if len(g.out.Notes) < maxNotes {
		g.out.Notef("%s", g.problem(at, hint, format, args...).Summary())
	}
}

// find returns what a word refers to, or nil.
func find[T any](g *generator, among map[string]*T, kind string, name word) *T {
	found := among[name.text]
	if found == nil && name.text != "" && len(g.out.Notes) < maxNotes {
		hint := cmp.Or(diag.DidYouMean(name.text, maps.Keys(among)), "define it")
		g.note(name, hint, "there is no %s %.100q, so it is not described", kind, name.text)
	}
	return found
}

func byName[T any](items []T, name func(*T) word) map[string]*T {
	index := make(map[string]*T, len(items))
	for i := range slices.Backward(items) {
		index[name(&items[i]).text] = &items[i]
	}
	delete(index, "")
	return index
}

func (s *attributeSet) index() map[string]*attribute {
	return byName(s.Attributes, func(a *attribute) word { return a.Name })
}

// The two high bits of an attribute's type are flags.
const maxAttributeID = 1<<14 - 1

func (g *generator) index() {
	g.definitions = byName(g.Definitions, func(d *definition) word { return d.Name })
	// A check may name a constant as C does.
	for i, d := range g.Definitions {
		name := cmp.Or(d.NamePrefix.text, g.Name.text+"-") + d.Name.text
		if d.Type.text == "const" && g.definitions[name] == nil {
			g.definitions[name] = &g.Definitions[i]
		}
	}
	g.sets = byName(g.AttributeSets, func(s *attributeSet) word { return s.Name })
	g.subMessages = byName(g.SubMessages, func(m *subMessage) word { return m.Name })
	for _, set := range g.AttributeSets {
		next := uint64(1)
		for i := range set.Attributes {
			a := &set.Attributes[i]
			a.id = g.bounded(a.Value, next, maxAttributeID)
			next = a.id + 1
		}
	}
	for i, set := range g.AttributeSets {
		if whole := find(g, g.sets, "attribute set", set.SubsetOf); whole != nil {
			g.AttributeSets[i].Attributes = g.subset(set.Attributes, whole)
		}
	}
}

// subset completes attributes from the set that defines them. What they state themselves wins.
func (g *generator) subset(parts []attribute, whole *attributeSet) (completed []attribute) {
	g.spend(whole.Name, len(whole.Attributes))
	index := whole.index()
	for _, part := range parts {
		if full := find(g, index, "attribute", part.Name); full != nil {
			a := *full
			a.Multi = a.Multi || part.Multi
			a.Nested = cmp.Or(part.Nested, a.Nested)
			a.Checks = cmp.Or(part.Checks, a.Checks)
			completed = append(completed, a)
		}
	}
	return completed
}

func (g *generator) spend(at word, fields int) {
	g.fields += fields
	if g.fields > maxNodes {
		g.fail(at, "split the specification", "the requests expand to more than %d attributes", maxNodes)
	}
}

const (
	afNetlink      = 16
	sockRaw        = 3
	netlinkGeneric = 16
	msgDontWait    = 0x40
)

func (g *generator) raw() bool { return g.Protocol.text == "netlink-raw" }

func (g *generator) connect(onBuiltin bool) {
	protocol := uint8(netlinkGeneric)
	switch {
	case g.raw() && g.Protonum == nil:
		g.fail(g.Protocol, "add the socket's protocol, as in protonum: 0", "a netlink-raw family needs a protonum")
	case g.raw():
		protocol = *g.Protonum
	case !slices.Contains([]string{"", "genetlink", "genetlink-c", "genetlink-legacy"}, g.Protocol.text):
		g.fail(g.Protocol, "the choices are genetlink, genetlink-c, genetlink-legacy and netlink-raw",
			"unknown protocol %.100q", g.Protocol.text)
	}
	kind := "[int32]: -1"
	if onBuiltin {
		kind = "[sock]"
	}
	g.socket = g.out.Resource("sock", kind)
	g.out.Call("socket", "", g.socket,
		fmt.Sprintf("family const[%d], type const[%d], protocol const[%d]", afNetlink, sockRaw, protocol))
	if !g.raw() {
		g.familyID = g.out.Resource("family", "[int16]")
		g.out.Call("syz_genetlink_get_family_id",
			"", g.familyID, "name ptr[in, "+g.out.Strings("", g.Name.text)+"]", "fd "+g.socket)
	}
	// A long dump goes on only as its replies are read.
	g.out.Call("recvfrom",
		"", "", "fd "+g.socket,
		fmt.Sprintf("buf buffer[out], size len[buf], flags const[%#x], addr const[0], addr_size const[0]", msgDontWait))
}
