package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/prog"
	"longtail/internal/target"
)

func init() { register("", targetSummaryCommand) }

// targetSummary has syzkaller-rust's fields.
type targetSummary struct {
	Source                 string        `json:"source"`
	SampleLimit            int           `json:"sample_limit"`
	Total                  int           `json:"total_syscalls"`
	Enabled                int           `json:"transitively_enabled_syscalls"`
	Generatable            int           `json:"transitively_generatable_syscalls"`
	NotGeneratable         int           `json:"enabled_but_not_generatable_syscalls"`
	RelevantEnabled        int           `json:"fuzzer_relevant_enabled_syscalls"`
	RelevantGeneratable    int           `json:"fuzzer_relevant_generatable_syscalls"`
	RelevantNotGeneratable int           `json:"fuzzer_relevant_enabled_but_not_generatable_syscalls"`
	Disabled               int           `json:"explicitly_disabled_syscalls"`
	NoGenerate             int           `json:"no_generate_syscalls"`
	AutomaticHelpers       int           `json:"automatic_helper_syscalls"`
	NonFuzzerHelpers       int           `json:"non_fuzzer_helper_syscalls"`
	ResourceKinds          int           `json:"resource_kinds"`
	EnabledSample          []string      `json:"enabled_sample"`
	GeneratableSample      []string      `json:"generatable_sample"`
	UnavailableSample      []callReason  `json:"unavailable_sample"`
	NongeneratableSample   []callReason  `json:"nongeneratable_sample"`
	UnavailableReasons     []reasonCount `json:"unavailable_reason_counts"`
	NongeneratableReasons  []reasonCount `json:"nongeneratable_reason_counts"`
}

type callReason struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type reasonCount struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

func targetSummaryCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "target-summary [TARGET [LIMIT]]",
		Short: "Say, as JSON, which calls of some descriptions can be fuzzed",
		Long:  "Say, as JSON, which calls of some descriptions can be fuzzed. TARGET is as --descriptions takes it.\nLIMIT, by default 10, bounds each sample.",
		Args:  cobra.MaximumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			spec, limit := targetSpec{}.withArgs(args), 10
			if len(args) == 2 {
				limit, err = strconv.Atoi(args[1])
				if err != nil || limit < 0 {
					return diag.Usagef("the limit %q is no count", args[1])
				}
			}
			descriptions, err := spec.Compile()
			if err != nil {
				return err
			}
			return a.printJSON(summarize(spec, descriptions, max(limit, 1)))
		},
	}
}

// printJSON is for the commands whose only form is JSON. It is indented unless --json asks for one line.
func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	if !a.json {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// label is what syzkaller-rust calls a target.
func (s targetSpec) label() string {
	if s.Descriptions == "" || s.Descriptions == "builtin" {
		return "builtin:linux/amd64-minimal"
	}
	return s.Descriptions
}

func countIf(calls []*prog.Syscall, test func(*prog.Syscall) bool) int {
	return len(calls) - len(slices.DeleteFunc(slices.Clone(calls), test))
}

func isTestHelper(call *prog.Syscall) bool {
	return call.Attrs.KFuzzTest || strings.HasPrefix(call.Name, "syz_kvm_assert")
}

func summarize(spec targetSpec, descriptions target.Compiled, limit int) targetSummary {
	target := descriptions.Target
	calls := slices.DeleteFunc(descriptions.InOrder(), func(call *prog.Syscall) bool { return call == nil })
	s := targetSummary{
		Source: spec.label(), SampleLimit: limit, Total: len(calls), ResourceKinds: len(target.Resources),
		Disabled:         countIf(calls, func(c *prog.Syscall) bool { return c.Attrs.Disabled }),
		NoGenerate:       countIf(calls, func(c *prog.Syscall) bool { return c.Attrs.NoGenerate }),
		AutomaticHelpers: countIf(calls, func(c *prog.Syscall) bool { return c.Attrs.AutomaticHelper }),
		NonFuzzerHelpers: countIf(calls, isTestHelper),
	}
	enabled, generatable := usableCalls(target, calls, false, limit), usableCalls(target, calls, true, limit)
	s.Enabled = len(enabled.calls)
	s.Generatable = len(generatable.calls)
	s.RelevantEnabled, s.RelevantGeneratable = s.Enabled-countIf(enabled.calls, isTestHelper),
		s.Generatable-countIf(generatable.calls, isTestHelper)
	s.NotGeneratable = s.Enabled - s.Generatable
	s.RelevantNotGeneratable = s.RelevantEnabled - s.RelevantGeneratable
	s.EnabledSample = enabled.sample
	s.UnavailableSample = enabled.rest
	s.UnavailableReasons = enabled.reasons
	s.GeneratableSample = generatable.sample
	s.NongeneratableSample = generatable.rest
	s.NongeneratableReasons = generatable.reasons
	return s
}

type usable struct {
	calls   []*prog.Syscall
	sample  []string
	rest    []callReason
	reasons []reasonCount
}

// usableCalls finds the calls that can be run or, with generate, built from nothing.
func usableCalls(target *prog.Target, calls []*prog.Syscall, generate bool, limit int) usable {
	marked := func(call *prog.Syscall) string {
		if call.Attrs.Disabled {
			return "marked disabled"
		}
		if generate && call.Attrs.NoGenerate {
			return "marked no_generate"
		}
		return ""
	}
	reachable, reasons := target.Reachable(slices.DeleteFunc(slices.Clone(calls),
		func(c *prog.Syscall) bool { return marked(c) != "" }))
	u, counts := usable{reachable, []string{}, []callReason{}, []reasonCount{}}, map[string]int{}
	for _, call := range calls {
		if reason := cmp.Or(marked(call), reasons[call]); reason == "" {
			u.sample = append(u.sample, call.Name)
		} else {
			u.rest = append(u.rest, callReason{call.Name, reason})
			counts[reason]++
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		u.reasons = append(u.reasons, reasonCount{reason, counts[reason]})
	}
	slices.SortStableFunc(u.reasons, func(a, b reasonCount) int { return b.Count - a.Count })
	u.sample = u.sample[:min(len(u.sample), limit)]
	u.rest = u.rest[:min(len(u.rest), limit)]
	u.reasons = u.reasons[:min(len(u.reasons), limit)]
	return u
}
