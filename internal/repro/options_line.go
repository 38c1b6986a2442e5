package repro

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/prog"
)

// optionsLine holds the options of a reproducer of syzkaller's, by names without capitals or underscores.
// See pkg/csource/options.go.
type optionsLine map[string]string

// They are in Go's notation, or in JSON as syzkaller writes them today.
var (
	optionsComment = regexp.MustCompile(`(?m)^\s*#\s*(\{.*)`)
	option         = regexp.MustCompile(`(\w+)(?:"\s*:\s*"?|:)(\w+)`)
)

func readOptionsLine(text string) optionsLine {
	options := optionsLine{}
	if line := optionsComment.FindStringSubmatch(text); line != nil {
		for _, match := range option.FindAllStringSubmatch(strings.ToLower(line[1]), -1) {
			options[strings.ReplaceAll(match[1], "_", "")] = match[2]
		}
	}
	return options
}

func (o optionsLine) number(name string) int {
	value, _ := strconv.Atoi(o[name])
	return value
}

// honoured lists the options that are obeyed, that name what every guest has, or that only shape a C file.
var honoured = strings.Fields(`repeat repeattimes procs fault faultcall faultnth
	threaded slowdown tun netinjection enabletun netdev netdevices enablenetdev resetnet netreset enablenetreset
	cgroups enablecgroups closefds enableclosefds usb vhci vhciinjection wifi tmpdir usetmpdir segv handlesegv
	waitrepeat debug repro trace callcomments`)

var sandboxes = []string{"none", "setuid", "namespace", "android"}

func (r *Reproducer) obey(o optionsLine) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		switch value := o[name]; {
		case name == "sandbox" && slices.Contains(sandboxes, value):
			r.Sandbox = value
		case name == "leak":
			r.Leaks = value == "true"
		case value != "false" && value != "0" && !slices.Contains(honoured, name):
			r.Unhonoured = append(r.Unhonoured, name)
		}
	}
	r.Rounds = 1
	if o["repeat"] == "true" {
		const mostRounds = 9999
		// syzkaller's 0 means for ever.
		r.Rounds = min(cmp.Or(o.number("repeattimes"), manyRounds), mostRounds)
		r.Parallel = o.number("procs") > 1
	}
}

// injectFault does what older reproducers ask for in the place of fail_nth.
func (o optionsLine) injectFault(p *prog.Prog) error {
	if o["fault"] != "true" {
		return nil
	}
	// Both count from 0.
	call, nth := o.number("faultcall"), o.number("faultnth")
	if call >= len(p.Calls) {
		return fmt.Errorf("it asks for a fault in call %d, counted from 0, and has only %d calls", call, len(p.Calls))
	}
	p.Calls[call].Props.FailNth = nth + 1
	return nil
}
