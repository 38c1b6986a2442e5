package netlink

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"longtail/internal/syzlang/generate/emit"
)

var integerBits = map[string]int{
	"u8": 8, "u16": 16, "u32": 32, "u64": 64, "uint": 64,
	"s8": 8, "s16": 16, "s32": 32, "s64": 64, "sint": 64,
}

// A specification has no types for these, so they are known by name.
var (
	interfaceIndex = regexp.MustCompile(`(^|-)(ifindex|if-idx|oif|iif)$|^(dev|ifi|ifa)-index$|^(link|master)$`)
	interfaceName  = regexp.MustCompile(`(^|-)(ifname|dev-name)$`)
	addressFamily  = regexp.MustCompile(`(^|-)(family|af)$`)
	padding        = regexp.MustCompile(`(^|-)(pad|reserved)\d*$`)
)

var hintedSizes = map[string]uint64{"mac": 6, "fddi": 6, "ipv6": 16, "uuid": 16}

func (g *generator) payload(a *attribute, kind word) string {
	if integerBits[kind.text] != 0 {
		return g.integer(a, kind.text)
	}
	switch kind.text {
	case "flag":
		return "void"
	case "string", "nul-string":
		return g.text(a)
	case "nest":
		return g.nest(a.Nested)
	case "bitfield32":
		bits := *a
		bits.EnumAsFlags = true
		return g.out.Once("bitfield32", "bitfield32", func(name string) {
			g.out.Struct(name+"[BITS]", emit.Fields("value", "BITS", "selector", "BITS"))
		}) + "[" + g.integer(&bits, "u32") + "]"
	case "binary", "pad":
		return g.binary(a)
	case "nest-type-value", "sub-message":
	default:
		g.note(cmp.Or(kind, a.Name), "the schemas in Documentation/netlink list the types",
			"%.100q has the unknown type %.100q, and is filled with bytes", a.Name.text, kind.text)
	}
	return "array[int8]"
}

func (g *generator) integer(a *attribute, kind string) string {
	bits := integerBits[kind]
	base := fmt.Sprint("int", bits)
	if a.ByteOrder == "big-endian" && bits > 8 {
		base += "be"
	}
	if set := g.enum(cmp.Or(a.Enum, a.Checks.FlagsMask), a.EnumAsFlags || a.Checks.FlagsMask.text != "",
		bits); set != "" {
		return fmt.Sprintf("flags[%s, %s]", set, base)
	}
	least, hasLeast := g.number(a.Checks.Min)
	most, hasMost := g.number(a.Checks.Max)
	switch name := a.Name.text; {
	case interfaceIndex.MatchString(name):
		return fmt.Sprintf("%s[%d:4]", base, min(max(least, 0), 1))
	case hasLeast || hasMost:
		low, high := limits(bits, kind[0] == 's')
		if high < 0 {
			high = math.MaxInt64
		}
		if hasLeast {
			low = max(low, least)
		}
		if hasMost && (most >= 0 || kind[0] == 's') {
			high = min(high, most)
		}
		if low > high {
			g.fail(cmp.Or(a.Checks.Min, a.Checks.Max), "correct min or max",
				"no %s passes the checks of %.100q", kind, name)
		}
		return fmt.Sprintf("%s[%d:%d]", base, low, high)
	case addressFamily.MatchString(name):
		families := []emit.Constant{
			{Name: "AF_UNSPEC"}, {Name: "AF_INET", Value: 2}, {Name: "AF_BRIDGE", Value: 7},
			{Name: "AF_INET6", Value: 10},
		}
		return fmt.Sprintf("flags[%s, %s]", g.out.Set("families", "address_families", families), base)
	case padding.MatchString(name):
		return fmt.Sprintf("const[0, %s]", base)
	}
	return base
}

// enum returns the set of an enum's values that fit so many bits, or "".
func (g *generator) enum(name word, asFlags bool, bits int) string {
	d := find(g, g.definitions, "enum", name)
	if d == nil {
		return ""
	}
	g.spend(name, len(d.Entries)/16)
	asFlags = asFlags || d.Type.text == "flags"
	var members []emit.Constant
	next, _ := g.number(d.ValueStart)
	for _, e := range d.Entries {
		if stated, ok := g.number(e.Value); ok {
			next = stated
		}
		value := uint64(next)
		if asFlags {
			value = 1 << value
		}
		next++
		if value>>bits == 0 && (value != 0 || !asFlags) {
			members = append(members, emit.Constant{Name: e.Name.text, Value: value})
		}
	}
	if len(members) == 0 {
		return ""
	}
	return g.out.Set(fmt.Sprintf("enum %t %d %s", asFlags, len(members), name.text), name.text, members)
}

const (
	maxLength = math.MaxUint16
	// openLength is how far past its least a length with no most goes.
	openLength = 64
)

// lengths returns the bytes that a payload may have, if the specification says.
func (g *generator) lengths(a *attribute) (least, most uint64, stated bool) {
	if exact := g.bounded(cmp.Or(a.Len, a.Checks.ExactLen), 0, maxLength); exact != 0 {
		return exact, exact, true
	}
	least, most = g.bounded(a.Checks.MinLen, 0, maxLength), g.bounded(a.Checks.MaxLen, 0, maxLength)
	if most != 0 && least > most {
		g.fail(a.Checks.MinLen, "correct min-len or max-len", "no length passes the checks of %.100q", a.Name.text)
	}
	return least, cmp.Or(most, least+openLength), least != 0 || most != 0
}

// Names come from small pools, so that one request finds what another has made.
func (g *generator) text(a *attribute) string {
	const pooledLength = 4
	if least, most, stated := g.lengths(a); stated && (least > pooledLength || most <= pooledLength) {
		return fmt.Sprintf("array[int8, %d:%d]", least, most)
	}
	if interfaceName.MatchString(a.Name.text) {
		return g.out.Strings("interfaces", "lo", "dummy0", "syz_tun", "veth0", "bridge0", "syz0")
	}
	return g.out.Strings("names", "syz0", "syz1", "syz2")
}

func (g *generator) binary(a *attribute) string {
	if structure := g.structure(a.Struct); structure != "" {
		return structure
	}
	least, most, stated := g.lengths(a)
	if size := uint64(integerBits[a.SubType.text] / 8); size != 0 {
		if stated {
			return fmt.Sprintf("array[%s, %d:%d]",
				g.integer(a, a.SubType.text), (least+size-1)/size, max(most, least+size-1)/size)
		}
		return "array[" + g.integer(a, a.SubType.text) + "]"
	}
	switch hinted := hintedSizes[a.DisplayHint]; {
	case stated && a.Type.text == "pad":
		return emit.Zeros(int64(least))
	case stated && least == most:
		return fmt.Sprintf("array[int8, %d]", least)
	case hinted != 0 && (!stated || least <= hinted && hinted <= most):
		return fmt.Sprintf("array[int8, %d]", hinted)
	case stated:
		return fmt.Sprintf("array[int8, %d:%d]", least, most)
	case a.DisplayHint == "ipv4":
		// Attributes that hold either kind of address have this hint too.
		return g.out.Once("address", "ip_address", func(name string) {
			g.out.Union(name, emit.Fields("ipv4", "int32be", "ipv6", "array[int8, 16]"), "varlen")
		})
	}
	return "array[int8]"
}

// structure returns the type of a struct, or "". A specification spells out any padding.
func (g *generator) structure(name word) string {
	d := find(g, g.definitions, "struct", name)
	if d == nil {
		return ""
	}
	key := "struct " + name.text
	if slices.Contains(g.open, key) {
		g.fail(name, "remove the member", "struct %.100q contains itself", name.text)
	}
	return g.out.Once(key, name.text, func(declared string) {
		g.enter(name, key)
		defer g.leave()
		var fields []emit.Field
		scope := emit.Scope{}
		for _, member := range d.Members {
			if member.Type.text == "nest" {
				g.fail(member.Type, "make it an attribute", "a member of a struct cannot be a nest")
			}
			fields = append(fields,
				emit.Field{Name: scope.Unique(member.Name.text), Type: g.payload(&member, member.Type)})
		}
		g.out.Struct(declared, fields, "packed")
	})
}
