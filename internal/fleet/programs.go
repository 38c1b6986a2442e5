package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
)

// program is a message of the stream of programs.
type program struct {
	Text    string `json:"text"`
	Kernel  string `json:"kernel"`
	Setting string `json:"setting"`
	// Group is that of its finder, or "" for all who have its kernel.
	Group string `json:"group,omitempty"`
	// The rest is as in corpus.Signal and corpus.Record.
	Call       int      `json:"call"`
	Edges      []uint32 `json:"edges"`
	Blocks     []uint32 `json:"blocks"`
	CostMicros int64    `json:"cost_us"`
}

// Findings returns what a corpus has gained since the finding with some ID.
type Findings func(after int64, limit int) ([]fuzz.Shared, error)

// sender publishes a corpus, less what it has from the fleet.
type sender struct {
	*Link
	store    places
	findings Findings
	group    string
	// key is where sent is saved, or "" if it must be loaded again.
	key    string
	sent   int64
	loaded time.Time
}

// A fleet can be made anew at the same address, with no error to show it.
const identityCheck = time.Minute

func (s *sender) send(ctx context.Context) (err error) {
	if s.key == "" || time.Since(s.loaded) > identityCheck {
		s.sent = 0
		s.loaded = time.Now()
		s.key, err = s.loadPlace(ctx, s.store, "sent", &s.sent)
	}
	for err == nil {
		var found []fuzz.Shared
		found, err = s.findings(s.sent, batchSize)
		if err == nil && len(found) == 0 {
			return nil
		}
		for i := 0; i < len(found) && err == nil; i++ {
			err = s.publish(ctx, s.group, found[i])
			s.sent = found[i].ID
		}
		if err == nil {
			err = s.store.Save(s.key, s.sent)
		}
	}
	s.key = ""
	return err
}

func (l *Link) publish(ctx context.Context, group string, s fuzz.Shared) error {
	if s.Received {
		return nil
	}
	signal := s.Signals[0]
	packed, err := encode(program{
		s.Text, s.Kernel, s.Setting, group, signal.Call, signal.Edges, s.Blocks, signal.Cost.Microseconds(),
	})
	if errors.Is(err, errTooLarge) {
		l.log.Warn("a program stays on this machine", "hash", corpus.Hash(s.Text), "error", err)
		return nil
	}
	// With an ID, the server drops what is sent again because its answer was lost.
	_, err = l.js.Publish(ctx, programSubject, packed, jetstream.WithMsgID(corpus.Hash(string(packed))))
	return err
}

func (p program) size() int {
	return len(p.Text) + len(p.Kernel) + len(p.Setting) + 4*(len(p.Edges)+len(p.Blocks))
}

func (p program) shared() fuzz.Shared {
	signal := corpus.Signal{Call: p.Call, Edges: p.Edges, Cost: max(time.Duration(p.CostMicros)*time.Microsecond, 0)}
	record := corpus.Record{Text: p.Text, Signals: []corpus.Signal{signal}, Blocks: p.Blocks, Received: true}
	return fuzz.Shared{Finding: corpus.Finding{Kernel: p.Kernel, Record: record}, Setting: p.Setting}
}
