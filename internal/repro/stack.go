package repro

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/crash"
)

// Frame is a function of a crash's stack. File is "" if it is not known.
type Frame struct{ Function, File string }

var (
	// placedFrame matches a frame that has been given its file and line.
	placedFrame   = regexp.MustCompile(`(\w+)[\w.]*\+0x[0-9a-f]+/0x[0-9a-f]+ (\S+):\d+`)
	titleFunction = regexp.MustCompile(` in ([A-Za-z_]\w*)(?: ?/ ?\w+)?(?: \(\d+\))?$`)
	// A Rust function's name in a report is not that of its symbol.
	cName     = regexp.MustCompile(`^\w+$`)
	callEntry = regexp.MustCompile(`^__(?:x64|ia32|arm64)_(?:compat_)?sys_`)
	// What lies outside these frames has only been interrupted, or is over. KCOV follows no call into them.
	detour = regexp.MustCompile(`^_*(?:(?:do|handle)_softirqs?|(?:handle_)?irq_.*|common_interrupt|sysvec_.*|` +
		`call_timer_fn|run_timers|hrtimer_run_queues|rcu_do_batch|rcu_core|net_rx_action|tasklet_action.*|` +
		`task_work_run|do_exit|process_one_work|process_scheduled_works|kthread)$`)
)

const maxStack = 24

// StackOf returns the way to the code in question: the function that a title names, and then its callers.
// The report may be nil.
func StackOf(title string, report *crash.Report) (stack []Frame) {
	var names []string
	files := map[string]string{}
	if report != nil {
		names = report.Frames
		for _, match := range slices.Backward(placedFrame.FindAllStringSubmatch(report.Text, -1)) {
			if path.Ext(match[2]) == ".c" {
				files[match[1]] = match[2]
			}
		}
	}
	if match := titleFunction.FindStringSubmatch(title); match != nil {
		// A title leaves out what an architecture puts before a system call's name.
		isNamed := func(name string) bool {
			return name == match[1] || strings.Contains(name, "sys_") && strings.HasSuffix(name, "_"+match[1])
		}
		names = names[max(slices.IndexFunc(names, isNamed), 0):]
		if len(names) == 0 {
			names = match[1:]
		}
	}
	if len(names) > 0 && !cName.MatchString(names[0]) {
		return nil
	}
	for _, name := range names {
		// The outermost frame says who ran the code, so a long stack loses its middle.
		if cName.MatchString(name) {
			stack = append(stack[:min(len(stack), maxStack-1)], Frame{name, files[name]})
		}
		if callEntry.MatchString(name) || detour.MatchString(name) {
			break
		}
	}
	return stack
}

func formatStack(stack []Frame) string {
	var words []string
	for _, frame := range stack {
		words = append(words, strings.TrimSuffix(frame.Function+"@"+frame.File, "@"))
	}
	return strings.Join(words, " ")
}

func parseStack(text string) (stack []Frame) {
	words := strings.Fields(text)
	for _, word := range words[:min(len(words), maxStack)] {
		function, file, _ := strings.Cut(word, "@")
		stack = append(stack, Frame{function, file})
	}
	return stack
}
