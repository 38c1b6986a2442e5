package crash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// hangReport words QEMU's view of a stuck CPU as a kernel would, with the frames that every sample shares.
func hangReport(state *vm.State, symbols *kernel.Symbols) *Report {
	cpu, samples := state.Stuck()
	var text strings.Builder
	fmt.Fprintf(&text, "QEMU shows CPU %d stuck in the kernel:\n%s\n", cpu, samples[0].Registers)
	var stacks [][]string
	for i, sample := range samples {
		var lines []string
		for _, pc := range sample.Stack {
			lines = append(lines, " "+symbols.Describe(pc))
		}
		fmt.Fprintf(&text, "\nCall Trace of sample %d:\n%s\n", i+1, strings.Join(lines, "\n"))
		stacks = append(stacks, lines)
	}
	shared := sharedFrames(stacks)
	// Samples that do not get as far as a dispatcher lack frame pointers, or names.
	if own := backtraceOf(state.Backtrace, cpu); len(own) > 0 && !slices.ContainsFunc(shared, dispatchers.MatchString) {
		shared = frames(own)
		text.Reset()
		fmt.Fprintf(&text, "QEMU shows CPU %d stuck in the kernel, which gives this stack for an NMI:\n%s\n", cpu,
			strings.Join(own, "\n"))
	}
	return spinReport(shared, text.String())
}

// isConsoleThread holds for the threads that print the kernel's log. A loop that floods it keeps them busier than itself.
func isConsoleThread(function string) bool {
	return function == "nbcon_kthread_func" || function == "legacy_kthread_func"
}

func sharedFrames(stacks [][]string) []string {
	shared := frames(stacks[0])
	for _, lines := range stacks[1:] {
		names := frames(lines)
		shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(names, name) })
	}
	return shared
}

// runningReport words the stacks that init has shown of a task that spins, or returns nil. Such a task
// is not seen from outside if it shares its CPU with others.
func runningReport(console string) *Report {
	var stacks [][]string
	text := "A task never leaves the kernel, though it can be preempted. These are samples of its /proc/PID/stack.\n"
	for i, task := range runningTask.FindAllStringSubmatch(console, -1) {
		stack := strings.ReplaceAll(task[1], "[<0>]", "")
		stacks = append(stacks, strings.Split(stack, "\n"))
		text += fmt.Sprintf("\nCall Trace of sample %d:\n%s", i+1, stack)
	}
	if len(stacks) == 0 {
		return nil
	}
	return spinReport(sharedFrames(stacks), text)
}

func spinReport(shared []string, text string) *Report {
	r := &Report{Title: "kernel hang", Kind: KindHang, Frames: shared, Text: text, guilty: outermost(shared)}
	if r.guilty == "" {
		return r
	}
	r.Title = spinTitle(r.guilty)
	// Loops in two file systems are two bugs, though one system call leads to both.
	entry := slices.IndexFunc(shared, fileSystemDispatchers.MatchString)
	if entry > 0 && entry <= slices.Index(shared, r.guilty) {
		r.aliases = []string{r.Title}
		r.guilty = shared[entry-1]
		r.Title = spinTitle(r.guilty)
	}
	return r
}

func spinTitle(function string) string {
	return Title("kernel hang in " + callEntry.ReplaceAllString(function, ""))
}

// backtraceOf returns the lines that show where an NMI has found a CPU. The first CPU shows that in its
// panic, and the others when it asks them.
func backtraceOf(console string, cpu int) (lines []string) {
	if cpu > 0 {
		_, console, _ = strings.Cut(console, fmt.Sprintf("NMI backtrace for cpu %d\n", cpu))
	}
	for line := range strings.Lines(console) {
		text, _ := split(line)
		if len(lines) > 0 || strings.HasPrefix(text, "RIP: 0010:") {
			lines = append(lines, text)
		}
		if len(lines) > 0 && strings.Contains(text, "</TASK>") || len(lines) == maxReportLines {
			break
		}
	}
	return lines
}

var (
	runningTask = regexp.MustCompile(`(?m)^longtail: running task \d+:\n((?:\[<0>\] .*\n)+)`)
	// blockedTask matches what executor/src/stacks.c prints.
	blockedTask = regexp.MustCompile(`(?m)^longtail: blocked task (\d+):\n((?:\[<0>\] .*\n)+)`)
	// A task that waits for a lock is mostly the victim of the one that holds it.
	lockWait = regexp.MustCompile(`\] \w*(?:mutex_lock|rwsem|down_(?:read|write)|rtnl_lock)`)
	// A program can freeze the executor by putting it in a control group.
	frozen = regexp.MustCompile(`\] __refrigerator\+`)
)

// blockedReport words the stacks that init has shown as the hung-task detector would, or returns nil.
func blockedReport(console string) *Report {
	tasks := blockedTask.FindAllStringSubmatch(console, -1)
	if len(tasks) == 0 {
		return nil
	}
	if frozen.MatchString(console) {
		return &Report{Title: "a program has frozen the executor", Kind: KindExecutor, Frames: []string{}}
	}
	holder := max(slices.IndexFunc(tasks, func(task []string) bool { return !lockWait.MatchString(task[2]) }), 0)
	tasks[0], tasks[holder] = tasks[holder], tasks[0]
	var text strings.Builder
	for _, task := range tasks {
		fmt.Fprintf(&text,
			"INFO: task :%s blocked for more than the kernel's watchdogs take. This is its /proc/%[1]s/stack.\n",
			task[1])
		fmt.Fprintf(&text, "Call Trace:\n <TASK>\n%s </TASK>\n", strings.ReplaceAll(task[2], "[<0>]", ""))
	}
	return Parse(text.String())
}
