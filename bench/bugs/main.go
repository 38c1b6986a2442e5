// Command bugs runs longtail and syz-manager on the same kernels, one core each, and lists the distinct bugs
// that each has found. docs/performance.md explains the method. Results are kept as they come, so a second
// invocation with the same -out does only what is missing.
//
// Usage: go run ./bench/bugs [flags] IMAGE...
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"longtail/bench/internal/side"
)

type bench struct {
	out, longtail, syzkaller, causes string
	runs                             int
	duration                         time.Duration
	cores, fuzzers, kernels          []string
	// image holds the paths of syz-manager's disk image and its key.
	image [2]string
}

// fuzzers gives the way to run each for one turn, in an empty directory.
var fuzzers = map[string]func(b *bench, ctx context.Context, core, dir, kernel string) (run, error){
	"longtail":     (*bench).runBuiltin,
	"longtail-syz": (*bench).runWithUpstream,
	"syz-manager":  (*bench).runManager,
}

func main() {
	b := &bench{syzkaller: os.Getenv("SYZKALLER_DIR")}
	flag.StringVar(&b.out, "out", "bin/bugs", "directory of the results")
	flag.StringVar(&b.longtail, "longtail", "bin/longtail", "the binary to measure")
	flag.StringVar(&b.causes, "causes", "", "a file whose lines each list, between tabs, titles that have one cause")
	flag.IntVar(&b.runs, "runs", 3, "runs of each fuzzer on each kernel")
	flag.DurationVar(&b.duration, "duration", 30*time.Minute, "length of a run")
	cores := flag.String("cores", "0,1", "the cores to use; each runs one fuzzer with its guest")
	names := flag.String("fuzzers", "longtail,syz-manager,longtail-syz",
		"those to run; longtail-syz has syzkaller's descriptions and test programs")
	flag.Parse()
	b.cores, b.fuzzers, b.kernels = strings.Split(*cores, ","), strings.Split(*names, ","), flag.Args()
	if b.syzkaller == "" {
		fmt.Println("skipped: set SYZKALLER_DIR to a built checkout of syzkaller at 1e72964b0")
		return
	}
	if len(b.kernels) == 0 {
		log.Fatal("name at least one bzImage, with its vmlinux beside it")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.measure(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func runName(fuzzer string, kernel, index int) string {
	return fmt.Sprintf("%s-kernel%d-%d", fuzzer, kernel+1, index+1)
}

func (b *bench) measure(ctx context.Context) (err error) {
	for _, path := range []*string{&b.out, &b.syzkaller} {
		*path, err = filepath.Abs(*path)
		if err != nil {
			return err
		}
	}
	if err := b.checkParser(ctx); err != nil {
		return err
	}
	b.image, err = side.Image(b.out)
	if err != nil {
		return err
	}
	var jobs []side.Job
	for index := range b.runs {
		for k, kernel := range b.kernels {
			for _, name := range b.fuzzers {
				if fuzzers[name] == nil {
					return fmt.Errorf("-fuzzers: there is no %q", name)
				}
				jobs = append(jobs, func(ctx context.Context, core string) error {
					_, err := side.Kept(b.out, runName(name, k, index), func(dir string) (run, error) {
						return fuzzers[name](b, ctx, core, dir, kernel)
					})
					return err
				})
			}
		}
	}
	if err := side.OnCores(ctx, b.cores, jobs); err != nil {
		return err
	}
	return b.report(os.Stdout)
}
