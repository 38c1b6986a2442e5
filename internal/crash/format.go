package crash

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// format says how one kind of report starts, and how it gets its title.
type format struct {
	kind string
	// pattern matches the first line. prefix is its literal start, which rules out most lines cheaply.
	pattern *regexp.Regexp
	prefix  string
	// In title and altTitle, $1 is the pattern's group, {detail} that of details, and {func} the guilty function.
	title, altTitle string
	details         *regexp.Regexp
	// sources are tried in turn for the guilty function. The last one is the report's stack.
	sources []source
	// skipped matches the functions that are helpers in this kind of report only.
	skipped *regexp.Regexp
	pick    blame
}

// row returns a format that blames the innermost function of the call trace that is no helper.
func row(pattern, title string) format {
	prefix, _ := regexp.MustCompile(pattern).LiteralPrefix()
	return format{
		pattern: regexp.MustCompile("^" + pattern),
		prefix:  prefix,
		title:   title,
		sources: []source{callTrace},
		pick:    innermost,
	}
}

func (f format) alias(title string) format {
	f.altTitle = title
	return f
}

func (f format) detail(pattern string) format {
	f.details = regexp.MustCompile(pattern)
	return f
}

func (f format) from(sources ...source) format {
	f.sources = sources
	return f
}

func (f format) skip(functions *regexp.Regexp) format {
	f.skipped = functions
	return f
}

func (f format) blame(pick blame) format {
	f.pick = pick
	return f
}

func group(kind string, rows ...format) []format {
	for i := range rows {
		rows[i].kind = kind
	}
	return rows
}

func anyLine(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)`)
}

// formatOf returns the format of the report that a line starts, or nil.
func formatOf(line string) *format {
	bare := untagged(line)
	for i := range formats {
		f := &formats[i]
		if f.starts(line) || len(bare) < len(line) && f.starts(bare) {
			if lookalikes.MatchString(line) {
				return nil
			}
			return f
		}
	}
	return nil
}

func (f *format) starts(line string) bool {
	return strings.HasPrefix(line, f.prefix) && f.pattern.MatchString(line)
}

func untagged(line string) string {
	for _, tag := range tags {
		if strings.HasPrefix(line, tag) {
			return line[len(tag):]
		}
	}
	return line
}

// describe gives a report its stack and its titles, and notes if the function for them is missing.
func (f *format) describe(r *Report, lines []string) {
	r.Frames = withoutHelpers(f.sources[len(f.sources)-1](lines))
	if !strings.Contains(f.title, "{func}") {
		r.Title = f.word(f.title, r, lines[0], "")
		return
	}
	var suspects []string
	r.guilty, suspects = f.findGuilty(lines)
	if r.guilty == "" || !slices.ContainsFunc(lines[1:], namesFunction) {
		r.Corrupted = cmp.Or(r.Corrupted, "it is cut off before its stack")
	}
	function := cmp.Or(r.guilty, "corrupted")
	r.Title = f.word(f.title, r, lines[0], function)
	if f.altTitle != "" {
		r.aliases = append(r.aliases, f.word(f.altTitle, r, lines[0], function))
	}
	// A parser that knows fewer helpers names one of those that the guilty function has called.
	for _, name := range suspects {
		if !helpers.MatchString(name) {
			break
		}
		r.aliases = append(r.aliases, f.word(f.title, r, lines[0], name))
	}
}

// findGuilty returns the function to blame, or "", and all those of the source that it comes from.
func (f *format) findGuilty(lines []string) (guilty string, suspects []string) {
	for _, source := range f.sources {
		suspects = source(lines)
		names := withoutHelpers(suspects)
		if f.skipped != nil {
			names = slices.DeleteFunc(names, f.skipped.MatchString)
		}
		if len(names) > 0 {
			return f.pick(names), suspects
		}
	}
	return "", suspects
}

// word fills in a title.
func (f *format) word(template string, r *Report, first, function string) string {
	if !f.starts(first) {
		first = untagged(first)
	}
	detail := ""
	if f.details != nil {
		detail = r.find(f.details)
	}
	text := f.pattern.ExpandString(nil, template, first, f.pattern.FindStringSubmatchIndex(first))
	fields := strings.NewReplacer("{detail}", detail, "{func}", callEntry.ReplaceAllString(function, ""))
	return Title(fields.Replace(string(text)))
}
