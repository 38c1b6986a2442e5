package ioctls

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// fieldFacts holds what a source shows about fields. It knows them by name alone.
type fieldFacts struct {
	descriptors, addresses map[string]bool
	// tested gives the constants that the code masks a field with.
	tested map[string][]string
	// families gives the constants that are named as flags, by their names up to that word.
	families map[string][]string
	values   map[string]uint64
}

var (
	constantName = regexp.MustCompile(`^[A-Z][A-Z0-9_]+$`)
	flagName     = regexp.MustCompile(`^([A-Z0-9_]+?_(?:FLAGS?|FL|F))_[A-Z0-9_]+$`)
)

// fieldFacts takes constants only from the files of the driver's interface.
func (s *source) fieldFacts(files []string) *fieldFacts {
	facts := &fieldFacts{
		descriptors: map[string]bool{}, addresses: map[string]bool{}, tested: map[string][]string{},
		families: map[string][]string{},
	}
	constants := s.constants(files)
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		if family := flagName.FindStringSubmatch(name); family != nil {
			facts.families[family[1]] = append(facts.families[family[1]], name)
		}
	}
	for i, t := range s.own {
		if field := s.own[:i].member(); t == "&" && field != "" && s.own.at(i+1) != "&" {
			for _, name := range s.own.mask(i + 1) {
				if constants[name] && !slices.Contains(facts.tested[field], name) {
					facts.tested[field] = append(facts.tested[field], name)
				}
			}
		} else if slices.Contains(takesDescriptor, t) || t == "u64_to_user_ptr" {
			if args := s.own.call(i); args != nil && t == "u64_to_user_ptr" {
				facts.addresses[args[0].member()] = true
			} else if args != nil {
				facts.descriptors[args[0].member()] = true
			}
		}
	}
	return facts
}

// mask returns the operand that starts at i, such as A, ~A or (A | B).
func (ts tokens) mask(i int) tokens {
	if ts.at(i) == "~" {
		i++
	}
	if inside, _ := ts.group(i); inside != nil {
		return inside
	}
	return tokens{ts.at(i)}
}

// constants returns the macros and enumerators that the files define.
func (s *source) constants(files []string) map[string]bool {
	names := map[string]bool{}
	for _, m := range s.defined {
		if m.params == nil && m.body != "" && constantName.MatchString(m.name) && slices.Contains(files, m.file) {
			names[m.name] = true
		}
	}
	for _, file := range files {
		ts := tokenize(s.text[file].String())
		for i, t := range ts {
			if t != "enum" {
				continue
			}
			if isName(ts.at(i + 1)) {
				i++
			}
			if inside, _ := ts.group(i + 1); ts.at(i+1) == "{" {
				for _, enumerator := range inside.split() {
					if constantName.MatchString(enumerator.at(0)) {
						names[enumerator[0]] = true
					}
				}
			}
		}
	}
	return names
}

// constants returns the names whose values flagsFor needs.
func (f *fieldFacts) constants() []string {
	names := slices.Concat(slices.Concat(slices.Collect(maps.Values(f.tested))...),
		slices.Concat(slices.Collect(maps.Values(f.families))...))
	slices.Sort(names)
	return slices.Compact(names)
}

// flagsFor returns the likely values of a field that is named as flags: the family that shares the
// most words with the field and its struct, or else what the code tests.
func (f *fieldFacts) flagsFor(structName, field string, size int64) (members []emit.Constant) {
	if !emit.HasWord(field, "flags", "flag", "options", "features") {
		return nil
	}
	own := emit.Words(structName + "_" + field)
	names, best := f.tested[field], 0
	for _, family := range slices.Sorted(maps.Keys(f.families)) {
		words := emit.Words(family[:strings.LastIndexByte(family, '_')])
		foreign := slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(own, word) })
		if !foreign && len(words) > best && emit.HasWord(field, "flags", "flag") {
			names = f.families[family]
			best = len(words)
		}
	}
	for _, name := range names {
		if value, ok := f.values[name]; ok && value>>(size*8) == 0 {
			members = append(members, emit.Constant{Name: name, Value: value})
		}
	}
	return members
}
