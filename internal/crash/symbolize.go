package crash

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/kernel"
)

// Symbolize gives each frame its file and line, adds those that were inlined, and drops the unwinder's
// guesses. It names the guilty file and its maintainers.
func (r *Report) Symbolize(ctx context.Context, symbols *kernel.Symbols) error {
	lines := slices.DeleteFunc(strings.Split(r.Text, "\n"), func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "? ")
	})
	var at []int
	var addresses []uint64
	for i, line := range lines {
		if address, ok := addressOf(line, symbols); ok {
			at = append(at, i)
			addresses = append(addresses, address)
		}
	}
	places, err := symbols.Resolve(ctx, addresses)
	if err != nil {
		return err
	}
	for n, i := range at {
		match, inlined := frameLine.FindStringSubmatch(lines[i]), ""
		for depth, place := range places[n] {
			if r.GuiltyFile == "" && functionName(match[2]) == r.guilty && !isHeader(place.File) {
				r.GuiltyFile = place.File
			}
			if depth < len(places[n])-1 {
				inlined += fmt.Sprintf("%s%s %s:%d [inline]\n", match[1], place.Function, place.File, place.Line)
			} else {
				lines[i] = fmt.Sprintf("%s%s %s:%d", inlined, match[0], place.File, place.Line) +
					lines[i][len(match[0]):]
			}
		}
	}
	r.Text = strings.Join(lines, "\n")
	if r.GuiltyFile != "" {
		r.Maintainers, err = symbols.Maintainers(ctx, r.GuiltyFile)
	}
	return err
}

// A header's inline function is seldom at fault, and has no maintainer of its own.
func isHeader(file string) bool { return strings.Contains("/"+file, "/include/") }

// frameEnd matches what follows a frame that has no file and line yet: nothing, or its module.
var frameEnd = regexp.MustCompile(`^(?: \[\w+\])?$`)

func addressOf(line string, symbols *kernel.Symbols) (uint64, bool) {
	match := frameLine.FindStringSubmatch(line)
	if match == nil || !frameEnd.MatchString(line[len(match[0]):]) {
		return 0, false
	}
	offset, _ := strconv.ParseUint(match[4], 0, 64)
	size, _ := strconv.ParseUint(match[5], 0, 64)
	start, ok := symbols.Start(match[2]+match[3], size)
	// A return address lies after its call, perhaps on the next line of the source.
	if !strings.Contains(match[1], ":") {
		offset--
	}
	return start + offset, ok
}
