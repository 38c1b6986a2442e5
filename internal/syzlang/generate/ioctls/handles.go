package ioctls

import (
	"debug/dwarf"
	"maps"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// handle is a number that one command gives out for others. It is known by its fields' name and type.
type handle struct{ name, base string }

// handleUses is what the commands' structs do with a handle.
type handleUses struct {
	commands int
	givenOut bool
	// makers names the structs of the commands that are named as making something.
	makers []string
	// isListed is set if a command gives out an array of them.
	isListed bool
}

var (
	handleName = regexp.MustCompile(`(?i)(^|_)(handle|id|cookie|token)$`)
	makerName  = regexp.MustCompile(`_(CREATE|ALLOC|ADD|NEW|OPEN|REGISTER|IMPORT)|_TO_(HANDLE|ID)`)
)

// eachField visits the plain integers of each command's struct.
func (d *Driver) eachField(visit func(c *command, s *dwarf.StructType, f *dwarf.StructField)) {
	for _, c := range d.commands {
		s, isStruct := bare(d.types[c.expression]).(*dwarf.StructType)
		if !isStruct || s.Kind != "struct" {
			continue
		}
		for _, f := range s.Field {
			if isPlainInteger(f.Type) && f.BitSize == 0 {
				visit(c, s, f)
			}
		}
	}
}

// givesBack reports whether a command's number says that it writes to its argument.
func (d *Driver) givesBack(c *command) bool { return d.values[c.expression]&readBit != 0 }

// noteHandles finds the fields that are named as handles, and that a command both takes and gives back.
func (d *Driver) noteHandles() {
	handles := d.facts.handles
	made := map[*command]bool{}
	d.eachField(func(c *command, s *dwarf.StructType, f *dwarf.StructField) {
		if !handleName.MatchString(f.Name) {
			return
		}
		key := handle{f.Name, integer(f.Type)}
		if handles[key] == nil {
			handles[key] = &handleUses{}
		}
		uses := handles[key]
		uses.commands++
		uses.givenOut = uses.givenOut || d.givesBack(c)
		// A command makes one thing, which mostly comes first. The others are what it is made of.
		if d.givesBack(c) && makerName.MatchString(c.name) && !made[c] {
			uses.makers = append(uses.makers, s.StructName)
			made[c] = true
		}
	})
	maps.DeleteFunc(handles, func(_ handle, uses *handleUses) bool { return uses.commands < 2 || !uses.givenOut })
	d.eachField(func(c *command, _ *dwarf.StructType, f *dwarf.StructField) {
		if listed, ok := d.facts.listedBy(f.Name); ok && d.givesBack(c) && addressName.MatchString(f.Name) {
			handles[listed].isListed = true
		}
	})
}

// listedBy returns the handle that an array or an address is named after, as handles, crtc_id_ptr and crtcs_ptr are.
func (f *fieldFacts) listedBy(name string) (handle, bool) {
	name = strings.TrimSuffix(strings.TrimSuffix(name, "_ptr"), "s")
	for words := emit.Words(name); len(words) > 0; words = words[1:] {
		for _, suffix := range []string{"", "_id"} {
			for _, base := range []string{"int32", "int64"} {
				if key := (handle{strings.Join(words, "_") + suffix, base}); f.handles[key] != nil {
					return key, true
				}
			}
		}
	}
	return handle{}, false
}

func (c *converter) handleType(h handle) string {
	return c.out.Resource(h.name+"_"+h.base, "["+h.base+"]: 0, 1") + "[opt]"
}

// handleField lets only the commands that make a handle give it out, if it is known which those are.
// A field that a failed command has left alone is no handle.
func (c *converter) handleField(a *aggregate, h handle) string {
	uses := c.facts.handles[h]
	if (len(uses.makers) > 0 || uses.isListed) && !slices.Contains(uses.makers, a.cName) && a.Kind == "struct" {
		return c.handleType(h) + " (in)"
	}
	return c.handleType(h)
}
