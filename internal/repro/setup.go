package repro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/diag"
)

// Setup says how guests were made: it has the values of flags, by their names.
type Setup map[string]string

// With returns a copy that has one more value.
func (s Setup) With(name, value string) Setup {
	changed := Setup{}
	maps.Copy(changed, s)
	changed[name] = value
	return changed
}

// forHeader leaves out what is empty, and the kernel, since a reproducer is for trying on others.
func (s Setup) forHeader() Setup {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(name, value string) bool { return value == "" || name == "kernel" })
	return kept
}

func (s Setup) number(name string) int {
	value, _ := strconv.Atoi(s[name])
	return value
}

// Modules returns the names or files of those that guests are told to load.
func (s Setup) Modules() []string {
	return strings.FieldsFunc(s["load-module"], func(r rune) bool { return r == ',' })
}

// SetupGiven returns the set-up to run a reproducer in. Its own header outranks that of its crash's first showing,
// which may be nil.
func (r Reproducer) SetupGiven(first Setup) Setup {
	setup := Setup{}
	maps.Copy(setup, first)
	if len(r.Setup) > 0 {
		setup = maps.Clone(r.Setup)
		setup["kernel"] = first["kernel"]
	}
	if r.Leaks || crash.IsLeak(r.Title) {
		setup["leaks"] = "true"
	}
	if r.Sandbox != "" {
		setup["sandbox"] = r.Sandbox
	}
	return setup
}

// blinding matches the kernel's parameters that take away CPUs, memory, a detector or its output.
var blinding = regexp.MustCompile(`^(?:nosmp|(?:max|nr_|possible_|isol)cpus|mem|(?:kasan|kfence|kcsan|kmsan|kmemleak|` +
	`rcupdate|rcutree|sysctl|workqueue|lockdep)\b.*|no(?:softlockup|watchdog|_debug_objects)|watchdog_thresh|` +
	`hardened_usercopy|slu?a?b_debug|loglevel|console|initcall_blacklist|module_blacklist)$`)

// Weakening says how the set-up of a run gives a crash less chance than the one that it needs, or returns "".
func (r Reproducer) Weakening(needed, used Setup) string {
	differs := func(name string) string {
		return fmt.Sprintf("it ran with --%s %s, and had crashed with --%[1]s %[3]s", name, used[name], needed[name])
	}
	for _, name := range []string{"sandbox", "arch"} {
		if needed[name] != "" && needed[name] != used[name] {
			return differs(name)
		}
	}
	for _, name := range []string{"cpus", "memory"} {
		if used.number(name) < needed.number(name) {
			return differs(name)
		}
	}
	switch {
	case r.Parallel && used.number("procs") < cmp.Or(needed.number("procs"), 2):
		return fmt.Sprintf("its programs race, and it ran with only --procs %s", used["procs"])
	case r.races() && needed["cpus"] == "" && used.number("cpus") < 2:
		return "its calls race, and it does not say that --cpus 1 is enough"
	case needed["leaks"] == "true" && used["leaks"] == "":
		return "it is a leak, and ran without --leaks"
	case needed["setup"] != "" && used["setup"] == "":
		return "it had crashed with --setup " + needed["setup"] + ", and ran without"
	case len(used.Modules()) < len(needed.Modules()):
		return "it had crashed with --load-module " + needed["load-module"] + ", and ran with fewer modules"
	}
	return cmdlineWeakening(strings.Fields(needed["cmdline"]), strings.Fields(used["cmdline"]))
}

func cmdlineWeakening(needed, used []string) string {
	for _, word := range needed {
		if !slices.Contains(used, word) {
			return "it had crashed with " + word + " in --cmdline, and ran without"
		}
	}
	for _, word := range used {
		key, _, _ := strings.Cut(word, "=")
		overrides := slices.ContainsFunc(needed, func(other string) bool { return strings.HasPrefix(other, key+"=") })
		if !slices.Contains(needed, word) && (overrides || blinding.MatchString(key)) {
			return "it ran with " + word + " in --cmdline, which can hide the crash"
		}
	}
	return ""
}

// SetupOf returns the flags of a crash's first showing, or nil.
func SetupOf(c crash.Crash) (setup Setup, err error) {
	text := strings.TrimSpace(diag.Normalize(c.Read(crash.SetupFile)))
	if text == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(text), &setup); err != nil {
		return nil, fmt.Errorf("%s: %w; remove it, and give the flags yourself", c.Path(crash.SetupFile), err)
	}
	return setup, nil
}
