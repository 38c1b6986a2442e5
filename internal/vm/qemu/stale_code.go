package qemu

import (
	"regexp"
	"strings"
)

// The kernel patches its code by putting an int3 over it first. An emulated CPU can go on running its translation
// of that int3 after another has replaced it. The oops then shows code in which the last byte run is not 0xcc.
var staleBreakpoint = regexp.MustCompile(`int3: 0000 .*\n(?:.*\n){0,12}?.*Code: [0-9a-f ]*([0-9a-f]{2}) <`)

// ranStaleCode reports whether a console ends with that fault of QEMU's. No real CPU, and no lone one, has it.
func (cfg Config) ranStaleCode(console string) bool {
	match := staleBreakpoint.FindStringSubmatch(console)
	if match == nil || match[1] == "cc" || cfg.Accel != TCG || cfg.CPUs < 2 {
		return false
	}
	// A report that came before it is the kernel's own.
	before := console[:staleBreakpoint.FindStringIndex(console)[0]]
	for line := range strings.Lines(before[:strings.LastIndexByte(before, '\n')+1]) {
		if cfg.Alarm != nil && cfg.Alarm(line) {
			return false
		}
	}
	return true
}
