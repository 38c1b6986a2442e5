package pool

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/klauspost/compress/s2"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// Origin says how an entry has come to the pool.
type Origin uint8

// The choices of Origin.
const (
	// Triaged is for a program that this run has tried.
	Triaged Origin = iota
	// Loaded is for one that an earlier run has stored.
	Loaded
	// Shared is for one that another machine has triaged, and follows up on.
	Shared
)

// Entry is a program and the call that it is kept for. Its exported fields never change.
type Entry struct {
	Calls []*prog.Syscall
	Call  int
	// NewEdges counts those that it was first kept for.
	NewEdges int
	Cost     time.Duration
	Origin   Origin
	// Succeeded says how the call fared in triage.
	Succeeded bool

	target *prog.Target
	// packed is the text, which would otherwise be most of a long run's memory.
	packed []byte
	parsed atomic.Pointer[weak.Pointer[prog.Prog]]
	hash   [sha1.Size]byte
	// edges is guarded by Pool.mu, and retired by Pool.writing.
	edges   []uint32
	retired bool
}

// NewEntry returns an entry that is in no pool.
func NewEntry(target *prog.Target, text string, calls []*prog.Syscall, signal corpus.Signal) *Entry {
	return &Entry{
		Calls: calls, Call: signal.Call, NewEdges: len(signal.Edges), Cost: signal.Cost,
		target: target, packed: pack(text), hash: sha1.Sum([]byte(text)), edges: signal.Edges,
	}
}

// pack leaves none of the encoder's spare room.
func pack(text string) []byte { return slices.Clone(s2.EncodeBetter(nil, []byte(text))) }

// Text returns the program as it is stored.
func (e *Entry) Text() string {
	text, _ := s2.Decode(nil, e.packed)
	return string(text)
}

// lastParsed keeps the collector from the programs that were last parsed. Most picks go to a few in each area.
var lastParsed struct {
	programs [2048]atomic.Pointer[prog.Prog]
	count    atomic.Uint64
}

// Prog returns the program, which must not be changed. A parsed one takes many times the memory of its text,
// and most are seldom picked, so it is parsed again whenever the collector has taken it.
func (e *Entry) Prog() *prog.Prog {
	if last := e.parsed.Load(); last != nil {
		if p := last.Value(); p != nil {
			return p
		}
	}
	p, _ := e.target.Parse(e.Text(), prog.Lenient)
	// It has been run, so only a change of descriptions that no digest shows can make it fail.
	if p == nil || len(p.Calls) != len(e.Calls) {
		p = e.target.DefaultProg(e.Calls...)
	}
	e.parsed.Store(new(weak.Make(p)))
	lastParsed.programs[lastParsed.count.Add(1)%uint64(len(lastParsed.programs))].Store(p)
	return p
}

func (e *Entry) syscall() *prog.Syscall { return e.Calls[e.Call] }

func (e *Entry) claim() corpus.Claim {
	return corpus.Claim{Hash: hex.EncodeToString(e.hash[:]), Call: e.Call}
}
