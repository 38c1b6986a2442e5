package prog

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"longtail/internal/diag"
)

// guessCall returns the call that an unknown name most likely means, by its spelling and by how
// well the arguments fit. It returns nil if there is no such system call at all.
func (r *textReader) guessCall(name string, items []*value, missing *Syscall) (best *Syscall) {
	base, variant, _ := strings.Cut(name, "$")
	candidates := r.variantsOf(base)
	if candidates == nil {
		// Such as an ioctl's command given as a call.
		candidates = slices.DeleteFunc(slices.Clone(r.target.Syscalls), func(call *Syscall) bool {
			return !strings.HasSuffix(call.Name, "$"+name) &&
				(variant == "" || !strings.HasSuffix(call.Name, "$"+variant))
		})
	}
	if base == "open" || base == "syz_open_dev" {
		candidates = append(slices.Clip(candidates), r.openersOf(items)...)
	}
	var bestScore float64
	for _, call := range candidates {
		_, known, _ := strings.Cut(call.Name, "$")
		score := spellingScore(variant, known) + r.fitOfCall(call, items)
		if call == missing {
			score += missingBonus
		}
		// Generated descriptions are rougher, and are mostly left disabled.
		if call.Attrs.Automatic {
			score -= generatedPenalty
		}
		if !call.Attrs.Disabled && (best == nil || score > bestScore) {
			best = call
			bestScore = score
		}
	}
	return best
}

const missingBonus, generatedPenalty = 8, 20

func (r *textReader) variantsOf(base string) []*Syscall {
	bases := r.target.byCallName()
	lower := strings.ToLower(base)
	for _, spelling := range []string{
		base, lower, strings.TrimPrefix(lower, "sys_"), strings.TrimPrefix(lower, "syz_"), "syz_" + lower,
		"rt_" + lower, lower + "64", strings.TrimSuffix(lower, "64"),
	} {
		if calls := bases[spelling]; calls != nil {
			return calls
		}
	}
	// Short names lie too close together: one letter makes "sleep" or "puts" something else.
	if nearest := diag.Nearest(base, maps.Keys(bases)); len(base) > 6 && nearest != "" &&
		levenshtein.ComputeDistance(lower, nearest) <= len(base)/5 {
		return bases[nearest]
	}
	return nil
}

// spellingScore is 12 for the same variant. One that shares nothing gets less than the plain call.
func spellingScore(written, known string) float64 {
	if known == "" {
		return 4
	}
	words := func(name string) []string {
		return strings.FieldsFunc(strings.ToLower(name[:min(len(name), 100)]), func(c rune) bool {
			return !unicode.IsLetter(c) && !unicode.IsDigit(c)
		})
	}
	ours, theirs := words(written), words(known)
	shared := 0
	for _, word := range theirs {
		if slices.Contains(ours, word) {
			shared++
		}
	}
	a, b := strings.Join(ours, ""), strings.Join(theirs, "")
	likeness := 1 - float64(levenshtein.ComputeDistance(a, b))/float64(max(len(a), len(b), 1))
	return 12*float64(shared)/float64(max(len(ours)+len(theirs), 1)) + 6*likeness*likeness
}

func (r *textReader) fitOfCall(call *Syscall, items []*value) float64 {
	_, score := r.align(call.Args, items)
	return float64(score) - float64(max(len(call.Args)-len(items), 0))/2
}

func absolutePath(items []*value) string {
	for _, v := range items {
		if text := stringOf(v); strings.HasPrefix(text, "/") {
			return text
		}
	}
	return ""
}

// stringOf returns the string that a value is or points at, without its NULs.
func stringOf(v *value) string {
	if v.form == formPointer && len(v.items) == 1 {
		v = v.items[0]
	}
	return strings.TrimRight(v.data, "\x00")
}

// openersOf returns the calls that are described as opening the file that the items name.
func (r *textReader) openersOf(items []*value) (openers []*Syscall) {
	path, bases := absolutePath(items), r.target.byCallName()
	for _, call := range slices.Concat(bases["openat"], bases["open"], bases["syz_open_dev"]) {
		if path != "" && !call.Attrs.Disabled && !call.Attrs.Automatic &&
			slices.ContainsFunc(call.Args, func(f Field) bool { return lists(f.Type, path) }) {
			openers = append(openers, call)
		}
	}
	return openers
}

// openerOf returns the variant for a file that a plain open is not allowed to name, or nil.
func (r *textReader) openerOf(call *Syscall, items []*value) *Syscall {
	if call.Name != "open" && call.Name != "openat" {
		return nil
	}
	return append(r.openersOf(items), nil)[0]
}

// lists reports whether a type is, or points at, a set of strings that holds text. A "#" in a
// device's name stands for its number.
func lists(typ Type, text string) bool {
	if pointer, ok := typ.(*PtrType); ok {
		typ = pointer.Elem
	}
	buffer, ok := typ.(*BufferType)
	return ok && slices.ContainsFunc(buffer.Values, func(known string) bool {
		known = strings.TrimRight(known, "\x00")
		return known == text ||
			strings.HasSuffix(known, "#") && strings.TrimRight(known, "#") == strings.TrimRight(text, "0123456789#")
	})
}
