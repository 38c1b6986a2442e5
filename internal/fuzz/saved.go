package fuzz

import (
	"errors"
	"maps"
	"slices"

	"longtail/internal/corpus"
)

// Keys of the store's state. Those that end in a slash are followed by the kernel's identity.
const (
	statsKey   = "stats"
	blocksKey  = "blocks/"
	digestsKey = "digests/"
)

// Saved is the statistics that a workdir keeps.
type Saved struct {
	Execs int64                `json:"execs"`
	Calls map[string]CallStats `json:"calls"`
	Hangs Hangs                `json:"hangs"`
}

// LoadSaved reads a workdir's statistics.
func LoadSaved(store *corpus.Store) (Saved, error) {
	saved := Saved{Calls: map[string]CallStats{}, Hangs: Hangs{}}
	return saved, store.Load(statsKey, &saved)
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

// Save stores the statistics. Programs are stored as they are found.
func (f *Fuzzer) Save() error {
	// Calls that today's descriptions lack keep their counts.
	saved, err := LoadSaved(f.cfg.Store)
	if err != nil {
		return err
	}
	f.mu.Lock()
	saved.Execs = f.totals.earlierExecs + f.totals.execs
	f.hangs.forget(saved.Execs)
	saved.Hangs = maps.Clone(f.hangs)
	f.mu.Unlock()
	maps.Copy(saved.Calls, f.Calls())
	// The blocks take a megabyte, and late in a run they seldom change.
	if count := f.blocks.Len(); count != f.savedBlocks {
		keys := f.blocks.Values()
		keys = append(keys, slices.DeleteFunc(slices.Clone(f.earlierBlocks), f.blocks.Has)...)
		f.savedBlocks, err = count, SaveBlocks(f.cfg.Store, f.cfg.Kernel, keys)
	}
	return errors.Join(err, f.cfg.Store.Save(statsKey, saved))
}
