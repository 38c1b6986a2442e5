// Package stored finds examples and seeds among a workdir's programs.
package stored

import (
	"errors"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
	"longtail/internal/prog"
	"longtail/internal/seed"
)

// usableRecord is a stored program all of whose calls the descriptions have.
type usableRecord struct {
	corpus.Record
	calls []*prog.Syscall
}

// latestRecords returns the programs with their signals on the kernel that was last fuzzed.
func latestRecords(store *corpus.Store, target *prog.Target) (usable []usableRecord, err error) {
	kernel, kernelErr := store.LatestKernel()
	records, err := store.Records(kernel)
	for _, record := range records {
		if calls := target.CallsIn(record.Text); len(calls) > 0 && !slices.Contains(calls, nil) {
			record.Signals = slices.DeleteFunc(record.Signals, func(s corpus.Signal) bool {
				return len(s.Edges) == 0 || s.Call < 0 || s.Call >= len(calls)
			})
			usable = append(usable, usableRecord{record, calls})
		}
	}
	return usable, errors.Join(err, kernelErr)
}

// IndexOf indexes a workdir's programs, whether or not they have been run.
func IndexOf(store *corpus.Store, target *prog.Target) (*seed.Index, error) {
	saved, savedErr := fuzz.LoadSaved(store)
	records, err := latestRecords(store, target)
	index := seed.NewIndex(target)
	for _, record := range records {
		for _, signal := range record.Signals {
			index.Learn(record.Text, record.calls, signal.Call,
				saved.Calls[record.calls[signal.Call].Name].Succeeded > 0 &&
					index.HasResources(record.calls, signal.Call))
		}
		index.Add(record.Text, record.calls)
	}
	return index, errors.Join(err, savedErr)
}

func (r usableRecord) edges(of func(*prog.Syscall) bool) (edges int) {
	for _, signal := range r.Signals {
		if of(r.calls[signal.Call]) {
			edges += len(signal.Edges)
		}
	}
	return edges
}

// BestPrograms returns the programs that were first to the most edges. No two share an edge.
func BestPrograms(store *corpus.Store, target *prog.Target, count int) (texts []string, err error) {
	records, err := latestRecords(store, target)
	all := func(*prog.Syscall) bool { return true }
	slices.SortStableFunc(records, func(a, b usableRecord) int { return b.edges(all) - a.edges(all) })
	for _, record := range records[:min(len(records), count)] {
		texts = append(texts, record.Text)
	}
	return texts, err
}

// A call is hard if it succeeds less often than this.
const hardShare = 0.1

// ProgramsFor returns, for each call or else each hard call, the program that took it to the most edges.
func ProgramsFor(store *corpus.Store, target *prog.Target, calls []*prog.Syscall) (texts []string, err error) {
	saved, savedErr := fuzz.LoadSaved(store)
	records, err := latestRecords(store, target)
	if calls == nil {
		calls = slices.DeleteFunc(slices.Clone(target.Syscalls), func(call *prog.Syscall) bool {
			stats := saved.Calls[call.Name]
			return stats.Succeeded == 0 || float64(stats.Succeeded) >= hardShare*float64(stats.Execs)
		})
	}
	for _, call := range calls {
		best, most := "", 0
		for _, record := range records {
			if edges := record.edges(func(kept *prog.Syscall) bool { return kept == call }); edges > most {
				best = record.Text
				most = edges
			}
		}
		if best != "" && !slices.Contains(texts, best) {
			texts = append(texts, best)
		}
	}
	return texts, errors.Join(err, savedErr)
}
