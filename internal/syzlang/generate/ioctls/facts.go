package ioctls

import (
	"cmp"
	"maps"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// fieldFacts holds what a source shows about fields. It knows them by name alone.
type fieldFacts struct {
	descriptors, addresses map[string]bool
	// used holds the fields that the code reads or writes.
	used map[string]bool
	// tested gives the constants that the code masks a field with.
	tested map[string][]string
	// compared gives those that it compares a field with, or switches on.
	compared map[string][]string
	handles  map[handle]*handleUses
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
		families: map[string][]string{}, compared: map[string][]string{},
		handles: map[handle]*handleUses{}, used: map[string]bool{},
	}
	constants := s.constants(files)
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		if family := flagName.FindStringSubmatch(name); family != nil {
			facts.families[family[1]] = append(facts.families[family[1]], name)
		}
	}
	for i, t := range s.own {
		note := func(uses map[string][]string, field string, names tokens) {
			for _, name := range names {
				if field != "" && constants[name] && !slices.Contains(uses[field], name) {
					uses[field] = append(uses[field], name)
				}
			}
		}
		field := s.fieldOf(s.own[:i])
		facts.used[field] = true
		if t == "&" && s.own.at(i+1) != "&" {
			note(facts.tested, field, s.own.mask(i+1))
		} else if (t == "=" || t == "!") && s.own.at(i+1) == "=" {
			note(facts.compared, field, tokens{s.own.at(i + 2)})
		} else if t == "switch" {
			subject, next := s.own.group(i + 1)
			block, _ := s.own.group(next)
			s.spend(block)
			note(facts.compared, s.fieldOf(subject), block.labels())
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

// fieldOf is tokens.member, and sees through a macro such as ifr_flags, which stands for ifr_ifru.ifru_flags.
func (s *source) fieldOf(expression tokens) string {
	field := expression.member()
	if m := s.macros[field]; m != nil && m.params == nil {
		return cmp.Or(tokenize(m.body).member(), field)
	}
	return field
}

// labels returns the names after each "case".
func (ts tokens) labels() (names tokens) {
	for i, t := range ts {
		if t == "case" {
			names = append(names, ts.at(i+1))
		}
	}
	return names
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
		slices.Concat(slices.Collect(maps.Values(f.compared))...),
		slices.Concat(slices.Collect(maps.Values(f.families))...))
	slices.Sort(names)
	return slices.Compact(names)
}

// flagsFor returns the likely values of a field that is named as flags: the family that shares the
// most words with the field and its struct, or else what the code tests.
// Any other has those that it is compared with.
func (f *fieldFacts) flagsFor(structName, field string, size int64) (members []emit.Constant) {
	own := emit.Words(structName + "_" + field)
	names, best := f.tested[field], 0
	isFlags := emit.HasWord(field, "flags", "flag", "options", "features")
	if !isFlags {
		// One constant is as likely to be a bound, or a value that stands for none.
		names = f.compared[field]
		if len(names) < 2 {
			return nil
		}
	}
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
	if isFlags {
		return withoutMasks(members)
	}
	return members
}

// withoutMasks takes out the constants that only cover others, so that the rest can be combined as bits.
func withoutMasks(members []emit.Constant) []emit.Constant {
	return slices.DeleteFunc(slices.Clone(members), func(mask emit.Constant) bool {
		covers := func(bit emit.Constant) bool { return bits.OnesCount64(bit.Value) == 1 && bit.Value&mask.Value != 0 }
		return bits.OnesCount64(mask.Value) > 2 && slices.ContainsFunc(members, covers)
	})
}
