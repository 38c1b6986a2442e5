package fleet

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"longtail/internal/crash"
	"longtail/internal/diag"
)

// A crash travels in parts, each under its name and the crash's ID. The first machine to have one gives it.
const (
	foundPart     = "found"
	describedPart = "described"
	reproPart     = "repro"
)

// partFiles lists all that a part may hold. Its last file is the one that shows it complete.
var partFiles = map[string][]string{
	foundPart:     {"report0", "log0"},
	describedPart: {"report0", crash.ConfigFile, crash.UnprivilegedFile, crash.DetailsFile},
	reproPart: {
		"repro.log", crash.ReproReportFile, "repro.stats", crash.ImagesFile, crash.UnprivilegedFile, crash.ReproCFile,
		crash.ReproFile,
	},
}

// originFile names the machine that first saw a crash, in a workdir that has it from the fleet.
const originFile = "machine"

type part struct {
	Title      string            `json:"title"`
	Machine    string            `json:"machine"`
	First      time.Time         `json:"first"`
	FoundAfter float64           `json:"found_after_seconds"`
	Files      map[string]string `json:"files"`
}

// sighting is how often one machine has seen a crash.
type sighting struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

func hasPart(c crash.Crash, name string) bool {
	if name == reproPart {
		return c.Settled()
	}
	_, err := os.Stat(c.Path(partFiles[name][len(partFiles[name])-1]))
	return err == nil
}

// givePart sends a part unless the fleet has it, and returns the machine whose part counts.
func (l *Link) givePart(ctx context.Context, machine, name string, c crash.Crash) (giver string, err error) {
	var known part
	if found, err := l.get(ctx, crashBucket, name+"."+c.ID, &known); found || err != nil {
		return known.Machine, err
	}
	p := part{c.Title, machine, c.First, c.FoundAfter, map[string]string{}}
	// Unlocked, the files could be of two reproducers.
	if err := c.Locked(func() error {
		for _, file := range partFiles[name] {
			p.Files[file] = c.Read(file)
		}
		return nil
	}); err != nil {
		return "", err
	}
	created, err := l.create(ctx, crashBucket, name+"."+c.ID, p)
	for errors.Is(err, errTooLarge) && p.shrink() {
		created, err = l.create(ctx, crashBucket, name+"."+c.ID, p)
	}
	if !created {
		return "", err
	}
	return machine, nil
}

// shrink halves the largest file, keeping a log's programs at its start and the report at its end.
// A reproducer is no use cut, so it is left out.
func (p part) shrink() bool {
	largest := slices.MaxFunc(slices.Collect(maps.Keys(p.Files)), func(a, b string) int {
		return len(p.Files[a]) - len(p.Files[b])
	})
	text := p.Files[largest]
	p.Files[largest] = ""
	if largest != crash.ReproFile && largest != crash.ReproCFile {
		p.Files[largest] = text[:len(text)/4] + "\n[cut to fit a message; machine " + p.Machine + " has all of it]\n" +
			text[len(text)-len(text)/4:]
	}
	return len(text) > 4<<10
}

const maxTitle = 1024

// savePart stores another machine's part, of a crash whose first part is stored already or is this one.
func savePart(store *crash.Store, name string, p part) (saved crash.Crash, isNew bool, err error) {
	title := diag.Printable(strings.TrimSpace(p.Title))
	var files [][2]string
	for _, file := range partFiles[name] {
		files = append(files, [2]string{file, p.Files[file]})
	}
	saved, unknown := store.Get(crash.ID(title))
	switch {
	case title == "" || len(title) > maxTitle || files == nil:
	case unknown != nil && name == foundPart:
		saved, err = store.Adopt(crash.Crash{
			Title: title, Count: 1, First: p.First, Last: p.First, FoundAfter: p.FoundAfter,
		}, append(files, [2]string{originFile, diag.Printable(p.Machine) + "\n"})...)
		return saved, true, err
	case unknown == nil && name == reproPart:
		isNew, err = saved.AdoptReproducer(p.Files[crash.ReproFile], files[:len(files)-1]...)
		return saved, isNew, err
	case unknown == nil && !hasPart(saved, name):
		// The finder's file may have come from its own reproducer.
		files = slices.DeleteFunc(files, func(file [2]string) bool {
			return file[0] == crash.UnprivilegedFile && (saved.Reproduced || file[1] == crash.OnlyByRoot)
		})
		return saved, true, saved.Write(files...)
	}
	return saved, false, nil
}

// told is how much the fleet has heard of one of this machine's crashes.
type told struct {
	finder                        string
	described, queued, reproduced bool
	count                         int
}

// tellCrashes brings the fleet up to date with the workdir. After a restart it checks everything once.
func (m *Member) tellCrashes(ctx context.Context) error {
	m.telling.Lock()
	defer m.telling.Unlock()
	crashes, err := m.run.Crashes().List()
	if err != nil || len(crashes) == 0 {
		return err
	}
	id, err := m.identify(ctx)
	if err == nil && id != m.toldTo {
		m.toldTo = id
		m.told = map[string]*told{}
	}
	for i := 0; i < len(crashes) && err == nil; i++ {
		c := crashes[i]
		// A directory that syzkaller wrote may be named for a title that is not printable.
		c.ID = crash.ID(c.Title)
		if m.told[c.ID] == nil {
			m.told[c.ID] = &told{}
		}
		err = m.tell(ctx, c, m.told[c.ID])
	}
	return err
}

func (m *Member) tell(ctx context.Context, c crash.Crash, t *told) (err error) {
	if t.finder == "" {
		t.finder, err = m.givePart(ctx, m.name, foundPart, c)
	}
	if err == nil && !t.described && t.finder == m.name && hasPart(c, describedPart) {
		_, err = m.givePart(ctx, m.name, describedPart, c)
		t.described = err == nil
	}
	if err == nil && !t.reproduced && c.Settled() {
		_, err = m.givePart(ctx, m.name, reproPart, c)
		t.reproduced = err == nil
	}
	// The showing that came with a job is another machine's.
	if c.Read(originFile) != "" {
		c.Count--
	}
	if err == nil && !t.queued && !c.Settled() && c.Count > 0 {
		err = m.queueJob(ctx, c.ID)
		t.queued = err == nil
	}
	if err == nil && c.Count != t.count {
		err = m.put(ctx, sightingBucket, c.ID+"."+m.name, sighting{c.Count, c.Last})
		if err == nil {
			t.count = c.Count
		}
	}
	return err
}
