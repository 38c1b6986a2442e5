package repro

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"longtail/internal/diag"
)

// observedCall matches what executor/observer prints: a place in the code, a call's number, an errno and a path.
var observedCall = regexp.MustCompile(`(?m)^longtail: call (\S+) (-?\d{1,9}) (\d{1,4}) ?(.*)$`)

// exited is the number under which a process's exit status is noted.
const exited = "-1"

// absences are the errors with which a kernel says that it has no such thing.
var absences = append([]unix.Errno{unix.ENODEV, unix.ENXIO}, unsupportedErrnos...)

// Shortfall says why a C reproducer that was built with the observer has not done its work, or returns "".
// Name gives a call's name by its number.
func Shortfall(console string, name func(number uint64) string) string {
	var problems [][2]string
	worked, gaveUp := map[string]bool{}, ""
	for _, call := range observedCall.FindAllStringSubmatch(console, -1) {
		errno, _ := strconv.Atoi(call[3])
		number, _ := strconv.ParseUint(call[2], 10, 64)
		place, path := strings.Join([]string{call[1], call[2], call[4]}, " "), call[4]
		switch {
		case call[2] == exited && errno != 0:
			gaveUp = fmt.Sprint("one of its processes gave up, with status ", errno)
		case slices.Contains(absences, unix.Errno(errno)) || path != "" && classOf(errno) == lacking:
			what := strings.TrimSpace(name(number) + " " + diag.Printable(path))
			problems = append(problems, [2]string{place, what + " failed with " + errnoName(errno)})
		default:
			worked[place] = true
		}
	}
	for _, problem := range problems {
		if !worked[problem[0]] {
			return problem[1]
		}
	}
	if len(worked) == 0 {
		return cmp.Or(gaveUp, "it was not seen to make any call, nor to end")
	}
	return gaveUp
}
