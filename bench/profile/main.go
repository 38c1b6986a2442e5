// Profile says where a guest's time goes during a run: to which detector, and under which system call.
//
//	go run ./bench/profile -kernel IMAGE -duration 3m [-- FLAGS OF FUZZ]
//
// It samples the guest's stack through QEMU's monitor, so the kernel needs frame pointers.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"longtail/internal/kernel"
)

func main() {
	image := flag.String("kernel", "", "the kernel's `image`, with its vmlinux beside it")
	binary := flag.String("longtail", "bin/longtail", "the `program` to run")
	duration := flag.Duration("duration", 3*time.Minute, "how long to fuzz")
	flag.Parse()
	if err := run(*binary, *image, *duration); err != nil {
		log.Fatal(err)
	}
}

func run(binary, image string, duration time.Duration) error {
	symbols, err := kernel.ReadSymbols(image, "")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "profile")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket, config := filepath.Join(dir, "monitor"), filepath.Join(dir, "config")
	text := fmt.Sprintf(`{"procs": 2, "vm": {"qemu_args": "-monitor unix:%s,server=on,wait=off"}}`, socket)
	if err := os.WriteFile(config, []byte(text), 0o644); err != nil {
		return err
	}
	cmd := exec.Command(binary, append([]string{
		"fuzz", "--config", config, "--kernel", image, "--workdir", filepath.Join(dir, "workdir"), "--accel", "tcg",
		"--duration", duration.String(), "--repro-share", "0", "--race-share", "0",
	}, flag.Args()...)...)
	cmd.Stdout = os.Stdout
	progress, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), " fuzzing "); {
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, progress) }()
	stacks := sample(socket, time.Now().Add(duration), symbols)
	err = cmd.Wait()
	printShares("DETECTOR", stacks, detectorOf)
	printShares("ENTRY", stacks, entryOf)
	return err
}

// detectors matches the functions of each. Checks that the compiler inlines count for the code around them.
var detectors = []struct {
	name      string
	functions *regexp.Regexp
}{
	{"lockdep", regexp.MustCompile(`^_*(lock_(acquire|release|is_held)|lockdep|trace_hardirqs|debug_lockdep|rcu_is_w)`)},
	{"debug objects", regexp.MustCompile(`^_*debug_(object|check_no_obj)`)},
	{"sleep in atomic", regexp.MustCompile(`^_*might_(sleep|resched|fault)`)},
	{"preemption", regexp.MustCompile(`^preempt_`)},
	{"KASAN's allocator", regexp.MustCompile(`^_*(kasan|asan)_`)},
	{"KCOV", regexp.MustCompile(`^__sanitizer_cov`)},
}

// detectorOf takes the outermost, since one detector's code is checked by the others.
func detectorOf(stack []string) string {
	for _, function := range slices.Backward(stack) {
		for _, detector := range detectors {
			if detector.functions.MatchString(function) {
				return detector.name
			}
		}
	}
	return "none"
}

var entry = regexp.MustCompile(`^(__x64_sys_|process_|run_ksoftirqd|rcu_gp_kthread|exc_page_fault|sysvec_|` +
	`task_work_run|do_idle|do_exit)`)

func entryOf(stack []string) string {
	for i, function := range slices.Backward(stack) {
		if strings.HasPrefix(function, "process_") && i > 0 && !strings.HasPrefix(stack[i-1], "process_") {
			return "work: " + stack[i-1]
		}
		if entry.MatchString(function) && !strings.HasPrefix(function, "process_") {
			return function
		}
	}
	if stack[0] == "" {
		return "user space"
	}
	return "other"
}

func printShares(heading string, stacks [][]string, classify func([]string) string) {
	counts := map[string]int{}
	for _, stack := range stacks {
		counts[classify(stack)]++
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return counts[b] - counts[a] })
	fmt.Printf("\n%% OF %d SAMPLES  %s\n", len(stacks), heading)
	const shown = 25
	for _, name := range names[:min(len(names), shown)] {
		fmt.Printf("%5.1f  %s\n", 100*float64(counts[name])/float64(len(stacks)), name)
	}
}
