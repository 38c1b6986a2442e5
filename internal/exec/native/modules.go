package native

import (
	"regexp"
	"slices"
	"strconv"

	"longtail/internal/kernel"
	"longtail/internal/vm"
)

var sectionLine = regexp.MustCompile(`longtail: module (\S+) has ([\w.]+) at ([0-9a-f]{1,16})\.`)

// relocation turns the addresses at which a guest has loaded modules into those at which they are linked.
type relocation []movedSection

type movedSection struct{ loaded, size, linked uint64 }

// SectionsOf returns the addresses at which a guest says that it has loaded a module's sections, by their names.
func SectionsOf(console, module string) map[string]uint64 {
	sections := map[string]uint64{}
	for _, match := range sectionLine.FindAllStringSubmatch(console, -1) {
		if match[1] == module {
			sections[match[2]], _ = strconv.ParseUint(match[3], 16, 64)
		}
	}
	return sections
}

func readRelocation(console string, modules []kernel.Module) (r relocation) {
	for _, m := range modules {
		loaded := SectionsOf(console, m.Name)
		for _, section := range m.Code {
			// The next module may be given the memory of this one's set-up code.
			if address := loaded[section.Name]; address != 0 && section.Name != ".init.text" {
				r = append(r, movedSection{address, section.Size, section.Addr})
			}
		}
	}
	return r
}

func (r relocation) applyToStacks(state *vm.State) {
	for _, sample := range slices.Concat(state.CPUs...) {
		r.apply(sample.Stack)
	}
}

func (r relocation) apply(trace []uint64) {
	for i := 0; i < len(trace) && len(r) > 0; i++ {
		for _, section := range r {
			if offset := trace[i] - section.loaded; offset < section.size {
				trace[i] = section.linked + offset
				break
			}
		}
	}
}
