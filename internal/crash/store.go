package crash

import (
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"longtail/internal/diag"
)

// maxLogs is how many showings of a crash are kept. The first always stays; later ones take turns.
const maxLogs = 20

// maxTitles bounds the directory: a guest whose memory is corrupt can make up titles without end.
const maxTitles = 5000

// ErrTooMany refuses a new title past the limit.
var ErrTooMany = fmt.Errorf(
	"the workdir holds %d titles, which is the limit; move away the directories of those that are dealt with",
	maxTitles)

// Crash sums up all showings of one title.
type Crash struct {
	ID    string    `json:"id"`
	Title string    `json:"title"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// FoundAfter is how long the workdir had been fuzzed when the crash was first seen.
	FoundAfter float64 `json:"found_after_seconds"`
	Dir        string  `json:"dir,omitempty"`
	Reproduced bool    `json:"reproduced"`
	// Unprivileged is ByAnyUser, InUserNamespace, OnlyByRoot or "".
	Unprivileged string `json:"unprivileged,omitempty"`
	// Images says of each file system image in the reproducer whether it is corrupt.
	Images string `json:"images,omitempty"`
	Details
}

// Store is the crashes directory of a workdir, laid out as syzkaller's. It is safe for concurrent use.
type Store struct {
	dir string
	mu  sync.Mutex
	// currentTitles caches CurrentTitle by ID.
	currentTitles sync.Map
}

// NewStore returns the store of a workdir.
func NewStore(workdir string) *Store { return &Store{dir: filepath.Join(workdir, "crashes")} }

// NewLossStore returns the store of the guests that went down through no fault of the kernel.
func NewLossStore(workdir string) *Store { return &Store{dir: filepath.Join(workdir, "losses")} }

// ID returns the name of a title's directory.
func ID(title string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(title))) }

// Add saves one showing of a crash, with its log. A crash that is stored under an older title keeps that, and its ID.
func (s *Store) Add(report *Report, log string, fuzzed time.Duration) (Crash, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, now := ID(report.Title), time.Now().UTC().Truncate(time.Second)
	crash, err := s.Get(id)
	if err != nil {
		if s.isFull() {
			return Crash{}, ErrTooMany
		}
		crash = Crash{
			ID: id, Title: report.Title, Details: report.Details, First: now,
			FoundAfter: fuzzed.Round(100 * time.Millisecond).Seconds(),
		}
	}
	index := crash.Count
	if index >= maxLogs {
		index = 1 + (index-1)%(maxLogs-1)
	}
	crash.Count++
	crash.Last = now
	crash.Dir = ""
	summary, _ := json.Marshal(crash)
	crash.Dir = filepath.Join(s.dir, crash.ID)
	// The description goes last: a directory without one is not yet a crash.
	err = crash.Write([][2]string{
		{fmt.Sprint("log", index), log}, {fmt.Sprint("report", index), report.Text},
		{"summary.json", string(summary) + "\n"}, {"description", crash.Title + "\n"},
	}...)
	if err != nil {
		return crash, fmt.Errorf("saving the crash %q: %w", report.Title, err)
	}
	return crash, nil
}

func (s *Store) isFull() bool {
	entries, _ := os.ReadDir(s.dir)
	return len(entries) >= maxTitles
}

// Adopt saves a crash that was seen elsewhere, with some of its files. If the title is known, only its counts and
// times change.
func (s *Store) Adopt(crash Crash, files ...[2]string) (Crash, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	crash.ID = ID(crash.Title)
	crash.Dir = ""
	if stored, unknown := s.Get(crash.ID); unknown == nil {
		crash.ID = stored.ID
		crash.Title = stored.Title
		files = nil
	} else if s.isFull() {
		return Crash{}, ErrTooMany
	}
	summary, _ := json.Marshal(crash)
	crash.Dir = filepath.Join(s.dir, crash.ID)
	return crash, crash.Write(append(files, [2]string{"summary.json", string(summary) + "\n"},
		[2]string{"description", crash.Title + "\n"})...)
}

// Get returns the crash with this ID, or else the one whose current title has it.
func (s *Store) Get(id string) (Crash, error) {
	crash, err := s.read(id)
	if err == nil {
		return crash, nil
	}
	if older, ok := s.retitled(id); ok {
		return older, nil
	}
	return Crash{}, err
}

func (s *Store) read(id string) (Crash, error) {
	dir := filepath.Join(s.dir, id)
	description := filepath.Join(dir, "description")
	info, err := os.Stat(description)
	if err != nil {
		return Crash{}, err
	}
	files := Crash{Dir: dir}
	var crash Crash
	// syzkaller writes no summary, so its crashes are summed up from their logs.
	if json.Unmarshal([]byte(files.Read("summary.json")), &crash) != nil || crash.Count < 1 {
		crash = Crash{Count: len(files.Logs()), First: info.ModTime().UTC(), Last: info.ModTime().UTC()}
	}
	crash.ID, crash.Dir, crash.Title = id, dir, diag.Printable(strings.TrimSpace(files.Read("description")))
	if crash.Count == 0 {
		crash.readRust()
	}
	crash.Reproduced = crash.hasReproducer()
	crash.Unprivileged = diag.Printable(strings.TrimSpace(crash.Read(UnprivilegedFile)))
	crash.Images = diag.Printable(strings.ReplaceAll(strings.TrimSpace(crash.ReproducerFile(ImagesFile)), "\n", "; "))
	// Only a reproducer can show that a crash needs root.
	if !crash.Reproduced && crash.Unprivileged == OnlyByRoot {
		crash.Unprivileged = ""
	}
	_ = json.Unmarshal([]byte(crash.Read(DetailsFile)), &crash.Details)
	return crash, nil
}

// List returns the crashes in the order that they were found.
func (s *Store) List() ([]Crash, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	crashes := []Crash{}
	for _, entry := range entries {
		if crash, err := s.read(entry.Name()); err == nil && entry.IsDir() {
			crashes = append(crashes, crash)
		}
	}
	slices.SortFunc(crashes, func(a, b Crash) int {
		return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.Title, b.Title))
	})
	return crashes, nil
}

// Find returns the one crash that has this title, an ID that starts so, or a title that holds it.
// Stored titles are tried before current ones.
func (s *Store) Find(query string) (Crash, error) {
	crashes, err := s.List()
	if err != nil {
		return Crash{}, err
	}
	if i := slices.IndexFunc(crashes, func(c Crash) bool { return c.Title == query }); i >= 0 {
		return crashes[i], nil
	}
	if crash, ok := s.retitled(ID(query)); ok {
		return crash, nil
	}
	fits := func(id, title string) bool { return strings.HasPrefix(id, query) || strings.Contains(title, query) }
	found := slices.DeleteFunc(slices.Clone(crashes), func(c Crash) bool { return !fits(c.ID, c.Title) })
	if len(found) == 0 {
		found = slices.DeleteFunc(crashes, func(c Crash) bool {
			return !fits(ID(s.CurrentTitle(c)), s.CurrentTitle(c))
		})
	}
	if len(found) != 1 {
		return Crash{}, fmt.Errorf("%d crashes in %s match %q; 'longtail crash list' shows their IDs",
			len(found), s.dir, query)
	}
	return found[0], nil
}
