package codemap

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"longtail/internal/kernel"
)

// routine is a function's instructions.
type routine struct {
	name       string
	start, end uint64
	traced     bool
	// calls holds its direct calls to the starts of functions, in order.
	calls []directCall
}

type directCall struct{ at, after, target uint64 }

// readRoutines returns an object's functions by address, and names in entries every function that it can call.
func readRoutines(file *elf.File, entries map[uint64]string) (routines []routine, err error) {
	symbols, err := file.Symbols()
	for _, s := range symbols {
		if kernel.IsFunction(s) && entries[s.Value] == "" {
			entries[s.Value] = s.Name
		}
	}
	slices.SortStableFunc(symbols, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	code := map[elf.SectionIndex][]byte{}
	for _, s := range symbols {
		if !kernel.IsFunction(s) || int(s.Section) >= len(file.Sections) ||
			len(routines) > 0 && s.Value < routines[len(routines)-1].end {
			continue
		}
		section := file.Sections[s.Section]
		if code[s.Section] == nil {
			code[s.Section], err = section.Data()
			if err != nil {
				return nil, err
			}
		}
		r := routine{name: s.Name, start: s.Value, end: s.Value + s.Size}
		offset, size := s.Value-section.Addr, uint64(len(code[s.Section]))
		if offset < size && s.Size <= size-offset && !runsOnce(section.Name, s.Name) {
			r.calls = findCalls(file.Machine, code[s.Section][offset:offset+s.Size], s.Value, entries)
			r.traced = slices.ContainsFunc(r.calls, func(c directCall) bool { return entries[c.target] == kcovEntry })
		}
		routines = append(routines, r)
	}
	return routines, err
}

// runsOnce is true of code for loading and unloading, such as the constructors that KASAN adds to each file.
func runsOnce(section, function string) bool {
	return strings.HasPrefix(section, ".init") || strings.HasPrefix(section, ".exit") ||
		strings.HasPrefix(function, "_sub_I_") || strings.HasPrefix(function, "_sub_D_")
}

const kcovEntry = "__sanitizer_cov_trace_pc"

// findCalls needs no disassembler: bytes that only look like a call all but never lead to a function's start.
func findCalls(machine elf.Machine, code []byte, address uint64, entries map[uint64]string) (calls []directCall) {
	add := func(at, size int, distance int32, from int) {
		if target := address + uint64(from) + uint64(distance); entries[target] != "" {
			calls = append(calls, directCall{address + uint64(at), address + uint64(at+size), target})
		}
	}
	if machine == elf.EM_AARCH64 {
		const branchAndLink = 0b100101
		for i := 0; i+4 <= len(code); i += 4 {
			if word := binary.LittleEndian.Uint32(code[i:]); word>>26 == branchAndLink {
				add(i, 4, int32(word<<6)>>4, i)
			}
		}
		return calls
	}
	const callRelative = 0xe8
	for i := 0; i+5 <= len(code); i++ {
		if code[i] == callRelative {
			add(i, 5, int32(binary.LittleEndian.Uint32(code[i+1:])), i+5)
		}
	}
	return calls
}
