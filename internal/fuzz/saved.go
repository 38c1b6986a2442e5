package fuzz

import (
	"errors"
	"maps"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/stats"
)

// Keys of the store's state. The one that ends in a slash is followed by the kernel's identity.
const statsKey, blocksKey = "stats", "blocks/"

// Saved is the statistics that a workdir keeps.
type Saved struct {
	Execs int64                 `json:"execs"`
	Calls map[string]stats.Call `json:"calls"`
	Hangs schedule.Hangs        `json:"hangs"`
}

// LoadSaved reads a workdir's statistics.
func LoadSaved(store *corpus.Store) (Saved, error) {
	saved := Saved{Calls: map[string]stats.Call{}, Hangs: schedule.Hangs{}}
	err := store.Load(statsKey, &saved)
	return saved, err
}

// SaveCalls replaces the statistics of some calls.
func SaveCalls(store *corpus.Store, calls map[string]stats.Call) error {
	saved, err := LoadSaved(store)
	if err != nil {
		return err
	}
	maps.Copy(saved.Calls, calls)
	return store.Save(statsKey, saved)
}

// LoadBlocks returns the keys of the blocks that a workdir's runs have reached on a kernel.
func LoadBlocks(store *corpus.Store, kernel string) (keys []uint32, err error) {
	err = store.Load(blocksKey+kernel, &keys)
	return keys, err
}

// SaveBlocks stores what LoadBlocks returns.
func SaveBlocks(store *corpus.Store, kernel string, keys []uint32) error {
	return store.Save(blocksKey+kernel, keys)
}

// earlierRuns is what Save adds this run's counts to.
type earlierRuns struct {
	execs int64
	// blocks holds those that Fuzzer.Blocks leaves out, and savedBlocks is its size at the last save.
	blocks      []uint32
	savedBlocks int
}

func (f *Fuzzer) loadEarlierRuns() (Saved, error) {
	if err := f.cfg.Store.UseKernel(f.cfg.Kernel); err != nil {
		return Saved{}, err
	}
	saved, savedErr := LoadSaved(f.cfg.Store)
	blocks, err := LoadBlocks(f.cfg.Store, f.cfg.Kernel)
	f.earlier.execs = saved.Execs
	if f.cfg.OwnBlocks {
		f.earlier.blocks = blocks
	} else {
		f.Blocks().AddEdges(blocks)
	}
	return saved, errors.Join(savedErr, err)
}

// Save stores the statistics. Programs are stored as they are found.
func (f *Fuzzer) Save() error {
	// Calls that today's descriptions lack keep their counts.
	saved, err := LoadSaved(f.cfg.Store)
	if err != nil {
		return err
	}
	saved.Execs = f.earlier.execs + f.counters.Execs.Load()
	saved.Hangs = f.hangs.Hangs()
	maps.Copy(saved.Calls, f.Calls())
	return errors.Join(f.saveBlocks(), f.cfg.Store.Save(statsKey, saved))
}

func (f *Fuzzer) saveBlocks() error {
	blocks := f.Blocks()
	// They take a megabyte, and late in a run they seldom change.
	count := blocks.Len()
	if count == f.earlier.savedBlocks {
		return nil
	}
	f.earlier.savedBlocks = count
	others := slices.DeleteFunc(slices.Clone(f.earlier.blocks), blocks.Has)
	return SaveBlocks(f.cfg.Store, f.cfg.Kernel, append(blocks.Values(), others...))
}
