package crash

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sample is a report that is written from the kernel's format strings. In testdata/formats, each starts
// with "== TITLE", and these lines are shorthand:
//
//	@differs REASON    syzkaller gives another title, which is wrong
//	@formerly TITLE    the first release gave this title
//	@frames A B        a frame for each function; in other lines, "A+" stands for a frame
//	@trace A B         the same, as a whole call trace
type sample struct{ title, formerly, differs, log string }

var (
	callerID   = regexp.MustCompile(`^\[ *[TC]\d+\] `)
	shortFrame = regexp.MustCompile(`(\w)\+([ ,]|$)`)
)

func (s *sample) add(line string) {
	caller := callerID.FindString(line)
	write := func(text string) {
		text = shortFrame.ReplaceAllString(text, "$1+0x1a/0x90$2")
		s.log += "[   12.345678]" + strings.TrimSpace(caller) + " " + text + "\n"
	}
	switch word, rest, _ := strings.Cut(line[len(caller):], " "); word {
	case "@differs":
		s.differs = rest
	case "@formerly":
		s.formerly = rest
	case "@frames":
		for _, name := range strings.Fields(rest) {
			write(" " + name + "+")
		}
	case "@trace":
		for _, part := range []string{"Call Trace:", " <TASK>", " ? guess+", "@frames " + rest, " </TASK>"} {
			s.add(caller + part)
		}
	default:
		write(line[len(caller):])
	}
}

func readLines(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func sampleOf(title string, lines ...string) *sample {
	s := &sample{title: title}
	for _, line := range lines {
		s.add(line)
	}
	return s
}

// samples returns those of testdata/formats, and a report for each stack of helpers in testdata/callers.txt.
func samples(t *testing.T) (all []*sample) {
	paths, _ := filepath.Glob("testdata/formats/*.txt")
	for _, path := range paths {
		for _, line := range readLines(t, path) {
			if title, ok := strings.CutPrefix(line, "== "); ok {
				all = append(all, &sample{title: title})
			} else {
				all[len(all)-1].add(line)
			}
		}
	}
	for _, line := range readLines(t, "testdata/callers.txt") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		stack, differs := strings.CutPrefix(line, "! ")
		s := sampleOf("KASAN: use-after-free Read in own",
			"BUG: KASAN: use-after-free in "+strings.Fields(stack)[0]+"+",
			"Read of size 8 at addr ffff888004b1c020 by task a/412",
			"@trace dump_stack_lvl print_report kasan_report "+stack+" own vfs_write")
		if differs {
			s.differs = "it blames a helper"
		}
		all = append(all, s)
	}
	return all
}

func TestEveryFormatGetsItsTitle(t *testing.T) {
	tried := map[*format]bool{}
	for _, s := range samples(t) {
		report := Parse(s.log)
		if report == nil || report.Title != s.title || report.Corrupted != "" {
			t.Errorf("%+v, want %s", report, s.title)
			continue
		}
		if s.formerly != "" && !report.Matches(s.formerly) {
			t.Errorf("%s does not match %q, only %q", s.title, s.formerly, report.aliases)
		}
		lines := strings.Split(s.log, "\n")
		first, _ := split(lines[slices.IndexFunc(lines, Starts)])
		tried[formatOf(first)] = true
	}
	for i, f := range formats {
		if !tried[&formats[i]] {
			t.Errorf("%s has no sample, or an earlier row hides it", f.pattern)
		}
		if f.prefix == "" {
			t.Errorf("%s would run on every line of the console; start it with plain text", f.pattern)
		}
	}
}

func TestFormatsAgreeWithSyzkallers(t *testing.T) {
	theirs := SyzkallersParser(t)
	for _, s := range samples(t) {
		t.Run(s.title, func(t *testing.T) {
			t.Parallel()
			if got := theirs(t, s.log); (got == s.title) != (s.differs == "") {
				t.Errorf("%q, with the note %q:\n%s", got, s.differs, s.log)
			}
		})
	}
}

func TestLookalikesAreNoReports(t *testing.T) {
	for _, line := range readLines(t, "testdata/lookalikes.txt") {
		if Starts("[   12.345678][  T412] " + line) {
			t.Error(line)
		}
	}
}

func TestADeepStackKeepsItsEntry(t *testing.T) {
	s := sampleOf("BUG: soft lockup in own_write",
		"watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [a:412]",
		"@trace "+strings.Repeat("one other ", 100)+"own_write vfs_write")
	if got := Parse(s.log).Title; got != s.title {
		t.Error(got)
	}
}

func TestMatches(t *testing.T) {
	access := []string{"BUG: KASAN: use-after-free in skb_release_data+",
		"Read of size 8", "@trace consume_skb own other"}
	stalled := []string{"watchdog: BUG: soft lockup - CPU#0", "@trace one own_write vfs_write"}
	hung := []string{"INFO: task a:412 blocked for more than 143 seconds.", "@trace schedule own"}
	for _, c := range []struct {
		report []string
		title  string
		want   bool
	}{
		{access, "KASAN: use-after-free Read in own", true},
		{access, "KASAN: use-after-free Read in consume_skb", true},
		{access, "bad-access in own", true},
		{access, "KASAN: use-after-free Read in other", false},
		{access, "WARNING in own", false},
		{access, "", false},
		{stalled, "stall in own_write", true},
		{stalled, "INFO: rcu detected stall in own_write", true},
		{stalled, "kernel hang in own_write", true},
		{stalled, "kernel hang in other", false},
		{stalled, "INFO: task hung in own_write", false},
		{stalled, "a program cannot be killed", false},
		{hung, "a program cannot be killed", true},
		{hung, "BUG: soft lockup in own", false},
	} {
		if report := Parse(sampleOf("", c.report...).log); report.Matches(c.title) != c.want {
			t.Errorf("%s: Matches(%q) is not %v", report.Title, c.title, c.want)
		}
	}
}
