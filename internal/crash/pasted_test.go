package crash

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var wrappers = map[string]string{
	"no time":                    "%",
	"journalctl":                 "Mar 04 09:15:42 box.example kernel: %",
	"journalctl, no host":        "Mar 04 09:15:42 kernel: %",
	"journalctl -o short-iso":    "2025-03-04T09:15:42+01:00 box kernel: %",
	"journalctl -o short-full":   "Tue 2025-03-04 09:15:42 CET box kernel: %",
	"journalctl -o short-unix":   "1741076142.123456 box kernel: %",
	"journalctl, monotonic":      "[  310.552000] box kernel: %",
	"journalctl, with others":    "Mar 04 09:15:42 box sshd[7]: Call Trace:\nMar 04 09:15:42 box kernel: %",
	"kern.log":                   "Mar  4 09:15:42 box kernel: [  310.552000] %",
	"kern.log, precise":          "2025-03-04T09:15:42.123456+00:00 box kernel: [  310.552000] %",
	"BusyBox":                    "Mar  4 09:15:42 box kern.err kernel: [  310.552000] %",
	"dmesg with callers":         "[  310.552000] [    T812] %",
	"dmesg -T":                   "[Tue Feb 11 08:41:27 2025] %",
	"dmesg -T with callers":      "[Di, 11. Feb 2025, 08:41:27] [    T812] %",
	"dmesg -H":                   "[  +0.000012] %",
	"dmesg -H at a new minute":   "[Feb11 08:41] %",
	"dmesg -d":                   "[  310.552000 <    0.000001>] %",
	"dmesg -x":                   "kern  :warn  : [  310.552000] %",
	"dmesg -xT":                  "kern  :err   : [Tue Feb 11 08:41:27 2025] %",
	"dmesg --time-format=iso":    "2025-02-11T08:41:27,123456+00:00 %",
	"kmsg":                       "4,812,310552000,-;%",
	"kmsg with callers":          "4,812,310552000,-,caller=T812;%",
	"colours":                    "\x1b[32m[  310.552000] \x1b[0m\x1b[31m%\x1b[0m",
	"quoted":                     "> %",
	"quoted twice, with a clock": "> > [  310.552000] %",
	"serial":                     "[  310.552000] %\r\r",
}

func TestAPastedLogGivesTheConsolesReport(t *testing.T) {
	for name := range titles {
		want := Parse(readLog(t, name))
		for form, wrapper := range wrappers {
			var pasted strings.Builder
			for line := range strings.Lines(want.Text) {
				pasted.WriteString(strings.Replace(wrapper, "%", strings.TrimSuffix(line, "\n"), 1) + "\n")
			}
			got := Filter{}.ParsePasted(pasted.String())
			if got == nil || got.Title != want.Title || got.Text != want.Text {
				t.Errorf("%s from %s: %+v", name, form, got)
			}
		}
	}
}

func TestADecodedLogKeepsItsTitleAndPlaces(t *testing.T) {
	offset := regexp.MustCompile(`\+0x[0-9a-f]+/0x[0-9a-f]+`)
	for name := range titles {
		want := Parse(readLog(t, name))
		for _, places := range []string{" (fs/a.c:7)", " (./include/a.h:1 (discriminator 2) fs/a.c:7)", " (??:?)"} {
			pasted := offset.ReplaceAllString(want.Text, places)
			got := Filter{}.ParsePasted(pasted)
			if got == nil || got.Title != want.Title || !slices.Equal(got.Frames, want.Frames) || got.Text != pasted {
				t.Errorf("%s with%s: %+v", name, places, got)
			}
		}
	}
}
