package ioctls

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// C does not say what an integer means, so these go by its name.
var (
	descriptorName = regexp.MustCompile(`(?i)(^|_)(mem|event|pid|sock|irq)?fd\d?($|_(in|out)$)`)
	addressName    = regexp.MustCompile(`(?i)(^|_)(u?ptr|pointer|buf|buffer|uaddr)$|^(ptr|p)_`)
	paddingName    = regexp.MustCompile(`(?i)^_*(pad|padding|reserved|resv|rsvd|unused|spare|mbz)_?\d*$`)
	pagesName      = regexp.MustCompile(`^(user(space)?_addr|hva|vaddr)$`)
	ownSizeName    = regexp.MustCompile(`^(argsz|struct_size|structsize)$`)

	byteWords  = []string{"size", "sz", "bytes"}
	countWords = []string{"len", "length", "count", "cnt", "num", "nr", "n"}
)

// describeMembers gives each member its shape.
func (c *converter) describeMembers(a *aggregate, members []*member) {
	measures := map[*member]*member{}
	if a.Kind != "union" {
		measures = c.measures(members, a.open)
	}
	counted := map[*member]bool{}
	for _, target := range measures {
		counted[target] = true
	}
	for i, m := range members {
		hint, base, size := a.cName+"_"+m.name, integer(m.typ), m.typ.Size()
		pointer, isPointer := bare(m.typ).(*dwarf.PtrType)
		_, isEnum := bare(m.typ).(*dwarf.EnumType)
		switch {
		case m.bits != 0:
			m.shape = c.bitfield(m, hint)
		case isPointer:
			m.shape = shape{text: c.pointer(pointer, hint, counted[m]), size: size, align: size}
		case base != "" && !isEnum:
			m.shape = shape{text: c.meaning(a, m, measures[m], base), size: size, align: size}
		default:
			m.shape = c.convert(m.typ, hint, a.open && i == len(members)-1)
			m.text = cmp.Or(c.integerArray(a, m), m.text)
		}
	}
}

// integerArray returns the type of a member that is a fixed array of integers, by its name, or else "".
func (c *converter) integerArray(a *aggregate, m *member) string {
	array, ok := bare(m.typ).(*dwarf.ArrayType)
	switch {
	case !ok || array.Count <= 0 || !isPlainInteger(array.Type):
		return ""
	case m.name == "ifrn_name":
		// Random bytes are no name of a network device.
		names := c.out.Strings("interfaces", "", "lo", "dummy0", "syz_tun", "syz0", "syz1")
		return fmt.Sprintf("%s, %d]", strings.TrimSuffix(names, "]"), array.Count)
	case paddingName.MatchString(m.name):
		return fmt.Sprintf("array[const[0, %s], %d]", integer(array.Type), array.Count)
	}
	return fmt.Sprintf("array[%s, %d]", c.element(a, m.name, array.Type), array.Count)
}

// allOnes is for a limit or a mask, which lets everything through until mutation narrows it.
const allOnes = "[-1:-1]"

// element returns the type of the integers in a fixed array.
func (c *converter) element(a *aggregate, name string, t dwarf.Type) string {
	base := integer(t)
	if listed, ok := c.facts.listedBy(name); ok && listed.base == base {
		return c.handleType(listed)
	}
	if emit.HasWord(a.cName, "mask") && name == "bits" {
		return base + allOnes
	}
	return c.scalar(t, name, base)
}

func (a *aggregate) has(field string) bool {
	return slices.ContainsFunc(a.Field, func(f *dwarf.StructField) bool { return f.Name == field })
}

func isPlainInteger(t dwarf.Type) bool {
	_, isEnum := bare(t).(*dwarf.EnumType)
	return integer(t) != "" && !isEnum
}

func (c *converter) isAddress(m *member) bool {
	return integer(m.typ) == "int64" && m.bits == 0 &&
		(addressName.MatchString(m.name) || pagesName.MatchString(m.name) || c.facts.addresses[m.name])
}

// meaning returns the type of an integer member. Target is what it measures, or nil.
func (c *converter) meaning(a *aggregate, m, target *member, base string) string {
	switch {
	case base == "int32" && (descriptorName.MatchString(m.name) || c.facts.descriptors[m.name]):
		return c.descriptor()
	case c.facts.handles[handle{m.name, base}] != nil:
		return c.handleField(a, handle{m.name, base})
	case c.isAddress(m) && pagesName.MatchString(m.name):
		return "vma64[1:4]"
	case c.isAddress(m):
		if listed, ok := c.facts.listedBy(m.name); ok {
			return "ptr64[inout, array[" + c.handleType(listed) + "]]"
		}
		return "ptr64[inout, " + anyBytes + "]"
	case m.name == "max" && a.has("min"):
		return base + allOnes
	case paddingName.MatchString(m.name):
		return fmt.Sprintf("const[0, %s]", base)
	case ownSizeName.MatchString(m.name) && a.Kind != "union":
		return fmt.Sprintf("bytesize[parent, %s]", base)
	case target != nil:
		inBytes := emit.HasWord(m.name, byteWords...)
		// A fixed array is used only in part, so its length is a choice.
		if array, ok := bare(target.typ).(*dwarf.ArrayType); ok && array.Count > 0 {
			most := array.Count
			if inBytes {
				most = array.Size()
			}
			return fmt.Sprintf("%s[0:%d]", base, min(uint64(most), 1<<(m.typ.Size()*8)-1))
		}
		if inBytes {
			return fmt.Sprintf("bytesize[%s, %s]", target.name, base)
		}
		return fmt.Sprintf("len[%s, %s]", target.name, base)
	}
	if members := c.facts.flagsFor(a.cName, m.name, m.typ.Size()); len(members) > 0 {
		return fmt.Sprintf("flags[%s, %s]", c.out.Set(fmt.Sprint(members), a.cName+"_"+m.name, members), base)
	}
	return c.scalar(m.typ, "", base)
}

// stem returns what a name is about: "key" for key_len, num_keys and keys_ptr.
func stem(name string) (about string, isLength bool) {
	for _, word := range emit.Words(name) {
		switch {
		case slices.Contains(byteWords, word) || slices.Contains(countWords, word):
			isLength = true
		case word != "ptr" && word != "id":
			for _, suffix := range []string{"len", "size"} {
				if rest, ok := strings.CutSuffix(word, suffix); ok {
					word = rest
					isLength = true
				}
			}
			about += word
		}
	}
	return strings.TrimSuffix(about, "s"), isLength
}

// measures pairs lengths with the arrays and pointers that they measure: by name, or else because
// the struct has only one of each.
func (c *converter) measures(members []*member, open bool) map[*member]*member {
	var lengths, targets []*member
	byStem, names := map[string]*member{}, map[string]bool{}
	for _, m := range members {
		names[m.name] = true
	}
	for i, m := range members {
		about, isLength := stem(m.name)
		array, isArray := bare(m.typ).(*dwarf.ArrayType)
		pointer, isPointer := bare(m.typ).(*dwarf.PtrType)
		if isPointer {
			_, isFunction := bare(pointer.Type).(*dwarf.FuncType)
			isPointer = !isFunction
		}
		// As in nmsgs and msgs.
		if rest, ok := strings.CutPrefix(m.name, "n"); ok && names[rest] {
			isLength = true
		}
		switch {
		case paddingName.MatchString(m.name):
		case isPointer || c.isAddress(m) || isArray && (array.Count > 0 || open && i == len(members)-1):
			targets = append(targets, m)
			byStem[about] = m
		case isLength && isPlainInteger(m.typ) && m.bits == 0 && !ownSizeName.MatchString(m.name):
			lengths = append(lengths, m)
		}
	}
	pairs := map[*member]*member{}
	for _, length := range lengths {
		about, _ := stem(length.name)
		target := byStem[about]
		if target == nil && about != "" {
			target = byStem[strings.TrimPrefix(about, "n")]
		}
		if target != nil {
			pairs[length] = target
		}
	}
	if len(pairs) == 0 && len(lengths) == 1 {
		variable := slices.DeleteFunc(slices.Clone(targets), func(m *member) bool {
			array, ok := bare(m.typ).(*dwarf.ArrayType)
			return ok && array.Count > 0
		})
		if about, _ := stem(lengths[0].name); len(variable) == 1 {
			// The size beside a pointer to a struct is as likely to be about something in it.
			if pointer, ok := bare(variable[0].typ).(*dwarf.PtrType); ok &&
				emit.HasWord(lengths[0].name, byteWords...) {
				if _, toStruct := bare(pointer.Type).(*dwarf.StructType); toStruct {
					return pairs
				}
			}
			pairs[lengths[0]] = variable[0]
		} else if len(targets) == 1 && about == "" {
			pairs[lengths[0]] = targets[0]
		}
	}
	return pairs
}
