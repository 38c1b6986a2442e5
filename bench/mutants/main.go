// Mutants mounts changed images of each file system, and counts how many of them go on to run file operations.
//
// Usage: go run ./bench/mutants -kernel IMAGE [-count N] [VARIANT...]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"longtail/descriptions"
	"longtail/internal/exec"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/vm/qemu"
)

func main() {
	image := flag.String("kernel", "", "the kernel's `image`")
	count := flag.Int("count", 30, "mutants of each file system")
	flag.Parse()
	if err := run(context.Background(), *image, *count, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, image string, count int, variants []string) error {
	sources, err := syzlang.ReadFS(descriptions.FS(), "linux")
	if err != nil {
		return err
	}
	compiled, err := syzlang.Compile(sources, "amd64")
	if err != nil {
		return err
	}
	calls := compiled.Target.Syscalls
	for _, call := range calls {
		call.Images = descriptions.Images(call.Name)
	}
	generator, err := prog.NewGenerator(compiled.Target, calls, nil)
	if err != nil {
		return err
	}
	cfg := guests.Config{Config: qemu.Config{Kernel: image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}, Procs: 1}
	runner, err := guests.NewRunner(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer runner.Close()
	fmt.Println(
		"| File system | Images | Mutants | Worked | Refused | Crashed | Seconds each |\n|---|---|---|---|---|---|---|")
	titles := map[string]int{}
	for _, call := range calls {
		variant, isMount := strings.CutPrefix(call.Name, "syz_mount_image$")
		if !isMount || len(variants) > 0 && !slices.Contains(variants, variant) {
			continue
		}
		var worked, crashed int
		began, rnd := time.Now(), rand.New(rand.NewPCG(1, 2))
		for range count {
			p := generator.Corrupt(rnd, nil, call)
			for len(p.Calls[0].ImageChanges()) == 0 {
				p = generator.Corrupt(rnd, nil, call)
			}
			request := exec.Request{Prog: p}
			if !generator.KnowsComparisons(p) {
				request.Collect = exec.CollectComparisons
			}
			report, err := runner.Run(ctx, request, func(result *exec.Result) {
				strategy.LearnFromImages(generator, p, result)
				succeeded := func(c exec.CallResult) bool { return c.Succeeded() }
				if len(result.Calls) > 1 && result.Calls[0].Succeeded() &&
					slices.ContainsFunc(result.Calls[1:], succeeded) {
					worked++
				}
			})
			if err != nil {
				return err
			}
			if report != nil {
				crashed++
				titles[report.Title]++
			}
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %.2f |\n",
			variant, len(call.Images), count, worked, count-worked-crashed, crashed,
			time.Since(began).Seconds()/float64(count))
	}
	for _, title := range slices.Sorted(maps.Keys(titles)) {
		fmt.Printf("%5d %s\n", titles[title], title)
	}
	return nil
}
