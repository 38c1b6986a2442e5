// Command intree fuzzes ten of the kernel's own drivers twice, with their built-in descriptions and with generated
// ones, and compares the blocks reached. Results are kept as they come, so a second invocation with the same -out
// does only what is missing.
//
// Usage: go run ./bench/intree [flags]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"longtail/bench/internal/side"
	"longtail/internal/campaign"
	"longtail/internal/prog"
	"longtail/internal/target"
)

var (
	out      = flag.String("out", "bin/intree", "directory of the results")
	longtail = flag.String("longtail", "bin/longtail", "the binary to measure")
	kernel   = flag.String("kernel", "", "a bzImage that 'kernel build --profile wide' has printed")
	source   = flag.String("source", "", "its source tree")
	execs    = flag.Int("execs", 6000, "programs in each run")
	only     = flag.String("drivers", "", "those to run, between commas (default: all)")
)

var builtinCalls []*prog.Syscall

func main() {
	flag.Parse()
	if *kernel == "" || *source == "" {
		log.Fatal("give -kernel and -source")
	}
	builtin, err := target.Spec{}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	builtinCalls = builtin.Target.Syscalls
	var allWritten, allGenerated int
	fmt.Println("| Driver | Blocks, built-in | Blocks, generated | Share |\n|---|---|---|---|")
	for _, d := range drivers {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), d.name) {
			continue
		}
		written, err := side.Kept(*out, d.name+"-builtin", d.withBuiltin)
		if err != nil {
			log.Fatal(err)
		}
		generated, err := side.Kept(*out, d.name+"-generated", d.withGenerated)
		if err != nil {
			log.Fatal(err)
		}
		printRow(d.name, written, generated)
		allWritten += written
		allGenerated += generated
	}
	printRow("all", allWritten, allGenerated)
}

func printRow(name string, written, generated int) {
	fmt.Printf("| %s | %d | %d | %d%% |\n", name, written, generated, 100*generated/max(written, 1))
}

func run(args ...string) error {
	if output, err := exec.CommandContext(context.Background(), *longtail, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", args, err, output)
	}
	return nil
}

func (d driver) withBuiltin(dir string) (blocks int, err error) {
	var enable []string
	for _, call := range builtinCalls {
		opens := call.CallName == "openat" || call.CallName == "syz_open_dev"
		if call.File == d.file && (!opens || strings.HasPrefix(call.Name, d.opener)) {
			enable = append(enable, call.Name)
		}
	}
	return d.fuzz(dir, "builtin", enable)
}

func (d driver) withGenerated(dir string) (blocks int, err error) {
	generated := filepath.Join(dir, "descriptions")
	objects := filepath.Join(filepath.Dir(filepath.Dir(*kernel)), "objects")
	args := []string{"desc", "generate", "--on-builtin", "--source", *source, "--objects", objects, "--out", generated}
	for input := range strings.FieldsSeq(d.inputs) {
		args = append(args, filepath.Join(*source, input))
	}
	for device := range strings.FieldsSeq(d.devices) {
		args = append(args, "--device", device)
	}
	if err := run(args...); err != nil {
		return 0, err
	}
	return d.fuzz(dir, "builtin,"+generated, []string{"openat$gen_*", "ioctl$gen_*"})
}

func (d driver) fuzz(dir, descriptions string, enable []string) (blocks int, err error) {
	workdir := filepath.Join(dir, "workdir")
	// A name without a variant enables all of its variants too.
	var disable []string
	for _, call := range builtinCalls {
		isVariant := call.Name != call.CallName && slices.Contains(commonCalls, call.CallName)
		if isVariant && !slices.Contains(enable, call.Name) {
			disable = append(disable, call.Name)
		}
	}
	err = run("fuzz", "--kernel", *kernel, "--workdir", workdir, "--descriptions", descriptions,
		"--disable", strings.Join(disable, ","),
		"--enable", strings.Join(slices.Concat(enable, commonCalls), ","), "--max-execs", strconv.Itoa(*execs),
		"--accel", "tcg", "--vms", "1", "--repro-share", "0", "--race-share", "0")
	if err != nil {
		return 0, err
	}
	return d.reached(workdir)
}

func (d driver) reached(workdir string) (blocks int, err error) {
	view, err := campaign.OpenView(workdir, campaign.KernelChoice{})
	if err != nil {
		return 0, err
	}
	defer view.Close()
	coverage, err := view.Coverage()
	if err != nil {
		return 0, err
	}
	for i, block := range coverage.Blocks {
		// A block of an inlined function counts for the one that it is in.
		file := coverage.Symbols[block.Symbol].File.Path
		holds := func(path string) bool { return file == path || strings.HasPrefix(file, path+"/") }
		if coverage.Reached[i] && slices.ContainsFunc(strings.Fields(d.code), holds) {
			blocks++
		}
	}
	return blocks, nil
}
