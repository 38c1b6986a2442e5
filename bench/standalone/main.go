// Standalone runs each stored program of a workdir alone in a new guest, counts the stored edges that show
// again, and says why each of the others does not.
//
// Usage: go run ./bench/standalone -kernel IMAGE [-every N] [-guests N] WORKDIR
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/target"
	"longtail/internal/vm/qemu"
)

func main() {
	image := flag.String("kernel", "", "the `image` that the workdir was fuzzed on")
	every := flag.Int("every", 1, "take only every `N`th program")
	count := flag.Int("guests", 1, "guests to run at once")
	flag.Parse()
	if err := run(context.Background(), *image, flag.Arg(0), max(*every, 1), max(*count, 1)); err != nil {
		log.Fatal(err)
	}
}

func readRecords(workdir, image string) ([]corpus.Record, error) {
	identity, err := guests.KernelIdentity(image, exec.Features{Coverage: true})
	if err != nil {
		return nil, err
	}
	store, err := corpus.OpenExisting(workdir)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return store.Records(identity)
}

func run(ctx context.Context, image, workdir string, every, count int) error {
	records, err := readRecords(workdir, image)
	if err != nil {
		return err
	}
	described, err := target.Spec{}.Load(slog.Default())
	if err != nil {
		return err
	}
	symbols, err := kernel.ReadSymbols(image, "")
	if err != nil {
		return err
	}
	cfg := guests.Config{Config: qemu.Config{Kernel: image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}, Procs: 2}
	judges, errs := make([]judge, count), make([]error, count)
	var running sync.WaitGroup
	for i := range judges {
		running.Go(func() {
			j := &judges[i]
			*j = judge{target: described, symbols: symbols}
			j.runner, errs[i] = guests.NewRunner(ctx, cfg, slog.New(slog.DiscardHandler))
			if errs[i] != nil {
				return
			}
			defer j.runner.Close()
			for next := i * every; next < len(records) && errs[i] == nil; next += count * every {
				errs[i] = j.check(ctx, records[next])
			}
		})
	}
	running.Wait()
	summarize(os.Stdout, judges)
	return errors.Join(errs...)
}

func summarize(w io.Writer, judges []judge) {
	var programs, edges int
	var losses []loss
	for _, j := range judges {
		programs += j.programs
		edges += j.edges
		losses = append(losses, j.losses...)
	}
	slices.SortFunc(losses, func(a, b loss) int { return cmp.Or(cmp.Compare(a.cause, b.cause), b.edges-a.edges) })
	byCause, lost := map[string]int{}, 0
	for _, l := range losses {
		fmt.Fprintf(w, "%s\t%d\t%s\t%.8s\t%s\n", l.cause, l.edges, l.call, l.hash, l.where)
		byCause[l.cause] += l.edges
		lost += l.edges
	}
	fmt.Fprintf(w, "\n%d programs; %d of %d edges show again (%.2f%%)\n", programs, edges-lost, edges,
		100*float64(edges-lost)/float64(edges))
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		fmt.Fprintf(w, "%7d %s\n", byCause[cause], cause)
	}
}
