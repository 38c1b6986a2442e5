package campaign

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/repro/queue"
	"longtail/internal/timeouts"
)

// KernelChoice names a workdir's kernel or its source, if they are no longer where they were.
type KernelChoice struct{ Image, Source string }

// View reads a workdir, in which a run may be going on. It is safe for concurrent use.
type View struct {
	// Store is a connection of its own, so that no reader holds a run up.
	Store           *corpus.Store
	Crashes, Losses *crash.Store
	Queue           queue.Queue
	// Live is the run of this process, or nil.
	Live *Campaign

	workdir string
	given   KernelChoice
	// givenKernel is the given image, with its build's modules.
	givenKernel func() savedKernel

	mu       sync.Mutex
	identity string
	code     func() (*codemap.Map, error)
}

// OpenView opens an existing workdir.
func OpenView(workdir string, given KernelChoice) (*View, error) {
	store, err := corpus.OpenExisting(workdir)
	if err != nil {
		return nil, err
	}
	givenKernel := sync.OnceValue(func() (k savedKernel) {
		if given.Image == "" {
			return k
		}
		modules, _, _ := kernel.FindModules(context.Background(), given.Image, nil)
		for _, m := range modules {
			path, _ := filepath.Abs(m.Path)
			k.Modules = append(k.Modules, path)
		}
		k.Identity, _ = guests.KernelIdentity(given.Image, exec.Features{Coverage: true}, modules...)
		return k
	})
	return &View{
		Store: store, Crashes: crash.NewStore(workdir), Losses: crash.NewLossStore(workdir), Queue: queue.Of(workdir),
		workdir: workdir, given: given, givenKernel: givenKernel,
	}, nil
}

// View opens the run's workdir.
func (c *Campaign) View() (*View, error) {
	v, err := OpenView(c.workdir, KernelChoice{})
	if err == nil {
		v.Live = c
	}
	return v, err
}

// Close closes the store.
func (v *View) Close() error { return v.Store.Close() }

// Workdir returns the directory.
func (v *View) Workdir() string { return v.workdir }

// Status returns the state of the latest run.
func (v *View) Status() (*Status, error) {
	if v.Live != nil && v.Live.Fuzzer() != nil {
		return v.Live.Status(), nil
	}
	var s Status
	var run savedRun
	if err := errors.Join(v.Store.Load(statusKey, &s), v.Store.Load(runKey, &run)); err != nil {
		return nil, err
	}
	s.TimeoutsUnsaved = timeouts.NewStore(v.workdir).Unsaved()
	if s.Running && time.Since(s.Updated) >= 4*saveInterval {
		s.Running = false
		s.End = &End{Time: s.Updated, Reason: "it was killed, or its machine went down", Failed: true}
	}
	if !s.Running {
		s.Reproducing = nil
		for i := range s.Guests {
			s.Guests[i].State = stopped
		}
	}
	s.DisabledCalls = run.Disabled
	if !s.Updated.IsZero() {
		return &s, nil
	}
	// A workdir from an import has only these.
	saved, savedErr := fuzz.LoadSaved(v.Store)
	crashes, listErr := v.Crashes.List()
	programs, err := v.Store.Count()
	s.Execs = saved.Execs
	s.Seconds = run.Seconds
	s.Restarts = run.Restarts
	s.Corpus = programs
	s.Crashes = len(crashes)
	return &s, errors.Join(err, savedErr, listErr)
}

// History returns the counts over the life of the workdir.
func (v *View) History() ([]Sample, error) {
	history := []Sample{}
	err := v.Store.Load(historyKey, &history)
	return history, err
}

func (v *View) kernel() (saved savedKernel, err error) {
	err = v.Store.Load(kernelKey, &saved)
	if err != nil || saved.Identity != "" {
		return saved, err
	}
	// A fleet's workdir has no kernel of its own, and may hold the coverage of several.
	if keys, _ := fuzz.LoadBlocks(v.Store, v.givenKernel().Identity); len(keys) > 0 {
		return v.givenKernel(), nil
	}
	saved.Identity, err = v.Store.LatestKernel()
	return saved, err
}

// Coverage returns what has been reached on the kernel of the latest run. The first call takes a few seconds.
func (v *View) Coverage() (*report.Coverage, error) {
	saved, err := v.kernel()
	if err != nil || saved.Identity == "" {
		return nil, cmp.Or(err, errors.New("nothing has been fuzzed in this workdir yet"))
	}
	v.mu.Lock()
	if v.identity != saved.Identity {
		v.identity, v.code = saved.Identity,
			sync.OnceValues(func() (*codemap.Map, error) { return saved.readCode(v.workdir, v.given) })
	}
	read := v.code
	v.mu.Unlock()
	if v.Live != nil && v.Live.Fuzzer() != nil {
		read = v.Live.started.Load().code
	}
	code, err := read()
	if err != nil {
		return nil, err
	}
	keys, err := fuzz.LoadBlocks(v.Store, saved.Identity)
	return report.New(code, keys), err
}

// programsPerLine is more than anyone reads.
const programsPerLine = 10

// Reaching returns stored programs that reach a line.
func (v *View) Reaching(code *codemap.Map, line codemap.Line) ([]corpus.Program, error) {
	saved, err := v.kernel()
	if err != nil {
		return nil, err
	}
	var keys []uint32
	for _, block := range line.Blocks {
		keys = append(keys, code.Blocks[block].Key)
	}
	return v.Store.Reaching(saved.Identity, keys, programsPerLine)
}
