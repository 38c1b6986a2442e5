package descriptions_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"longtail/descriptions"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/extract"
	"longtail/internal/testenv"
)

func TestEveryCallIsUsable(t *testing.T) {
	compiled := testenv.Builtin(t)
	if len(compiled.Dropped) > 0 || len(compiled.Unknown) > 0 {
		t.Errorf("dropped %v, unknown %v", compiled.Dropped, compiled.Unknown)
	}
	reachable, reasons := compiled.Target.Reachable(compiled.Target.Syscalls)
	for call, reason := range reasons {
		t.Errorf("%s: %s", call.Name, reason)
	}
	if len(reachable) < 400 {
		t.Errorf("only %d calls", len(reachable))
	}
}

func needsAndTree(t *testing.T) ([]syzlang.Source, []syzlang.Needs, extract.Tree) {
	built := testenv.Kernel(t, false)
	sources, err := syzlang.ReadFS(descriptions.FS(), "linux")
	if err != nil {
		t.Fatal(err)
	}
	needs, err := syzlang.ConstantNeeds(sources, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	return sources, needs, extract.Tree{Source: built.Source, Objects: built.Objects}
}

func TestConstantsAreTheHeaders(t *testing.T) {
	_, all, tree := needsAndTree(t)
	stored := testenv.Builtin(t).Target.Consts
	for _, needs := range all {
		values, err := tree.Constants(t.Context(), needs)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range needs.Names {
			got, isStored := stored[name]
			if want, defined := values[name]; !defined || !isStored || got != want {
				t.Errorf("%s: %s is stored as %d, and the headers say %d (defined: %v); run 'make consts'",
					needs.File, name, got, want, defined)
			}
		}
	}
}

// inC gives the kernel's name for the structs whose own name means something else inside it.
var inC = map[string]string{
	"timespec": "__kernel_timespec", "timeval": "__kernel_old_timeval", "itimerspec": "__kernel_itimerspec",
	"itimerval": "__kernel_old_itimerval",
}

// Structs that the kernel has too bear its names, for themselves and their fields. The others are
// packets, or parts of a kernel struct, whose size and place are checked where they are used.
func TestLayoutsAreTheCompilers(t *testing.T) {
	sources, all, tree := needsAndTree(t)
	aggregates := testenv.Builtin(t).Aggregates
	structs, offsets := 0, 0
	for _, needs := range all {
		text := sources[slices.IndexFunc(sources, func(s syzlang.Source) bool { return s.Name == needs.File })].Text
		want := map[string][]uint64{}
		for name, typ := range aggregates {
			s, isStruct := typ.(*prog.StructType)
			name, _, _ = strings.Cut(name, "[")
			if !isStruct || !strings.Contains(text, "\n"+name+" {") && !strings.Contains(text, "\ntype "+name+"[") {
				continue
			}
			if renamed := inC[name]; renamed != "" {
				name = renamed
			}
			size := fmt.Sprintf("sizeof(struct %s)", name)
			if s.Varlen {
				size = "0 * " + size
			}
			want[size] = append(want[size], map[bool]uint64{false: s.Size}[s.Varlen])
			for _, f := range s.Fields {
				offset := fmt.Sprintf("__builtin_offsetof(struct %s, %s)", name, f.Name)
				want[offset] = append(want[offset], f.Offset)
			}
		}
		got, err := tree.Eval(t.Context(), needs, slices.Sorted(maps.Keys(want)))
		if err != nil {
			t.Fatal(err)
		}
		for expression, value := range got {
			if slices.ContainsFunc(want[expression], func(ours uint64) bool { return ours != value }) {
				t.Errorf("%s: %s is %d in C, and %v here", needs.File, expression, value, want[expression])
			}
			_, name, isSize := strings.Cut(expression, "sizeof(")
			if !isSize {
				offsets++
				continue
			}
			structs++
			for other := range want {
				if _, known := got[other]; !known && strings.Contains(other, "("+strings.TrimSuffix(name, ")")+",") {
					t.Errorf("%s: C does not know %s", needs.File, other)
				}
			}
		}
	}
	t.Logf("%d structs and %d offsets agree", structs, offsets)
	if structs < 60 {
		t.Error("too few structs were found in the headers")
	}
}

func TestEveryCallOfEverySubsetIsUsable(t *testing.T) {
	target := testenv.Builtin(t).Target
	for _, name := range descriptions.SubsetNames() {
		var calls []*prog.Syscall
		for _, pattern := range descriptions.Subset(name) {
			matches, err := target.Match(pattern)
			if err != nil {
				t.Error(name, err)
			}
			calls = append(calls, slices.DeleteFunc(matches, func(c *prog.Syscall) bool {
				return c.Name != pattern && !strings.HasSuffix(pattern, "*")
			})...)
		}
		if _, reasons := target.Reachable(calls); len(reasons) > 0 || name == "core" && len(calls) != 41 {
			t.Errorf("%s has %d calls: %v", name, len(calls), slices.Collect(maps.Values(reasons)))
		}
	}
}
