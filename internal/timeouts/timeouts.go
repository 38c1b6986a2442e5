// Package timeouts keeps the programs that ran out of time, laid out as syzkaller-rust does.
package timeouts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"longtail/internal/disk"
	"longtail/internal/prog"
)

// maxKinds bounds the directory: a call that always hangs does so in endless company.
const maxKinds = 1000

// Timeout is one program that ran out of time.
type Timeout struct {
	Reason string
	Prog   *prog.Prog
	// RequestTrace says what the guest had been asked, and how far the program got.
	RequestTrace, ExecutorOutput, Serial string
}

// Metadata sums up the timeouts of one directory, which Dir names.
type Metadata struct {
	Dir         string `json:"-"`
	Version     int    `json:"version"`
	Type        string `json:"artifact_type"`
	Summary     string `json:"summary"`
	Normalized  string `json:"normalized_summary"`
	Signature   string `json:"signature"`
	First       int64  `json:"first_seen_unix_secs"`
	Last        int64  `json:"last_seen_unix_secs"`
	Occurrences int    `json:"occurrences"`
	Shape       string `json:"shape"`
	Profile     string `json:"profile"`
}

// Store is the timeouts directory of a workdir. It is safe for concurrent use.
type Store struct {
	dir string
	mu  sync.Mutex
}

// NewStore returns the store of a workdir.
func NewStore(workdir string) *Store { return &Store{dir: filepath.Join(workdir, "timeouts")} }

// Count returns the number of distinct timeouts.
func (s *Store) Count() int {
	entries, _ := os.ReadDir(s.dir)
	return len(entries)
}

// List returns the timeouts that can be read.
func (s *Store) List() (all []Metadata) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		meta := Metadata{Dir: entry.Name()}
		if text, _ := os.ReadFile(filepath.Join(s.dir, meta.Dir, "metadata.json")); json.Unmarshal(text, &meta) == nil {
			all = append(all, meta)
		}
	}
	return all
}

const noProfile = "(none)"

// profile lists the distinct pairs of neighbours among the calls that take memory.
func profile(p *prog.Prog) string {
	var pairs []string
	previous := ""
	for _, c := range p.Calls {
		if c.Meta.TakesMemory() {
			if pair := previous + "->" + c.Meta.Name; previous != "" && !slices.Contains(pairs, pair) {
				pairs = append(pairs, pair)
			}
			previous = c.Meta.Name
		}
	}
	return cmp.Or(strings.Join(pairs, "\n"), noProfile)
}

const serialTail = 16 << 10

// Add saves a timeout. Those with one reason, shape and profile share a directory, which keeps the
// first and the latest. Past the limit of directories, a new kind is only counted, and the error is ErrTooMany.
func (s *Store) Add(t Timeout) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, text := time.Now().Unix(), t.Prog.Text()
	meta := Metadata{
		Version: 2, Type: "timeout", Summary: t.Reason, Normalized: t.Reason, First: now,
		Shape: strings.Join(t.Prog.CallNames(), "->"), Profile: profile(t.Prog),
	}
	hash, distinguishing := fnv.New64a(), ""
	if meta.Profile == noProfile {
		distinguishing = text
	}
	for _, part := range []string{meta.Type, t.Reason, meta.Shape, meta.Profile, distinguishing} {
		hash.Write([]byte(part + "\xff"))
	}
	meta.Signature = fmt.Sprintf("%016x", hash.Sum64())
	dir := filepath.Join(s.dir, t.Reason+"_"+meta.Signature)
	prefixes := []string{""}
	if old, err := os.ReadFile(filepath.Join(dir, "metadata.json")); err != nil || json.Unmarshal(old, &meta) != nil {
		if s.Count() >= maxKinds {
			return cmp.Or(s.countUnsaved(), ErrTooMany)
		}
		prefixes = append(prefixes, "first_")
	}
	meta.Last = now
	meta.Occurrences++
	summary, _ := json.MarshalIndent(meta, "", "  ")
	log := fmt.Sprintf("=== request trace ===\n%s\n=== executor output ===\n%s\n=== guest serial ===\n%s",
		t.RequestTrace, t.ExecutorOutput, t.Serial[max(len(t.Serial)-serialTail, 0):])
	files := map[string]string{}
	contents := map[string]string{
		"reason": t.Reason, "program": text, "shape": meta.Shape, "profile": meta.Profile, "log": log,
	}
	for _, prefix := range prefixes {
		for name, content := range contents {
			files[prefix+name] = strings.TrimSuffix(content, "\n") + "\n"
		}
	}
	if err := disk.WriteFiles(dir, files); err != nil {
		return err
	}
	// It goes last: a directory without it is not yet a timeout.
	return disk.WriteFile(filepath.Join(dir, "metadata.json"), append(summary, '\n'))
}
