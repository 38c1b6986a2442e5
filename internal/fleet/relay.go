package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// relay passes on, in batches, the programs that have an edge which their group has not had. Many machines find
// the same edges at once, so most programs end here.
//
// All that it knows comes from the stream of news. Each server of a cluster has one, and the server takes a batch
// only from a relay that has read the one before.
type relay struct {
	*Link
	fleetID string
	sent    edgeSets
	// last is the place of the last news. Through is how far the stream of programs has been dealt with.
	last, through uint64
}

const (
	// A group's news comes in one batch at this interval, however many machines it has.
	relayInterval = time.Second / 2
	// throughHeader has relay.through, on the last message of each turn.
	throughHeader = "Longtail-Through"
	// maxGroups bounds the memory. A group that has been forgotten gets some programs twice.
	maxGroups = 256
)

// edgeSets is by subject.
type edgeSets map[string]map[uint32]bool

func (s edgeSets) add(subject string, edges []uint32) (isNew bool) {
	if s[subject] == nil {
		if len(s) >= maxGroups {
			clear(s)
		}
		s[subject] = map[uint32]bool{}
	}
	known := s[subject]
	for _, edge := range edges {
		isNew = isNew || !known[edge]
		known[edge] = true
	}
	return isNew
}

// catchUp reads what other relays, and this one before a restart, have sent.
func (r *relay) catchUp(ctx context.Context) error {
	id, err := r.identify(ctx)
	if err != nil {
		return err
	}
	news, err := r.js.Stream(ctx, newsStream)
	if err != nil {
		return err
	}
	end := news.CachedInfo().State.LastSeq
	if id != r.fleetID || end < r.last {
		*r = relay{Link: r.Link, fleetID: id, sent: edgeSets{}}
	}
	err = r.follow(ctx, feed{stream: newsStream, once: true}, r.last, func(b batch) error {
		for _, message := range b.messages {
			var programs []program
			r.read(message, &programs)
			for _, p := range programs {
				r.sent.add(message.Subject(), p.Edges)
			}
			through, _ := strconv.ParseUint(message.Headers().Get(throughHeader), 10, 64)
			r.through = max(r.through, through)
		}
		r.last = b.last
		return nil
	})
	if err == nil {
		r.last = max(r.last, end)
	}
	return err
}

// run goes on until it fails, or another relay has been quicker.
func (r *relay) run(ctx context.Context) error {
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	arrived, after := make(chan batch), r.through
	group.Go(func() error {
		return r.follow(ctx, feed{stream: programStream}, after, func(b batch) error {
			select {
			case arrived <- b:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	group.Go(func() error { return r.passOn(ctx, arrived) })
	err := group.Wait()
	if errors.Is(err, jetstream.ErrKeyExists) {
		return nil
	}
	return err
}

// turn is the programs that wait to be sent.
type turn struct {
	bySubject map[string][]program
	// edges holds those of the programs, which count as sent only once they are.
	edges   edgeSets
	size    int
	through uint64
}

func newTurn() *turn {
	return &turn{bySubject: map[string][]program{}, edges: edgeSets{}}
}

func (r *relay) passOn(ctx context.Context, arrived <-chan batch) (err error) {
	t := newTurn()
	flush := func() {
		err = cmp.Or(err, r.send(ctx, t))
		t = newTurn()
	}
	for ticks, purges := time.Tick(relayInterval), time.Tick(time.Minute); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
			flush()
		case <-purges:
			err = r.purge(ctx)
		case b := <-arrived:
			for i := 0; i < len(b.messages) && err == nil; i++ {
				r.take(t, b.messages[i])
				if t.size >= maxUnpacked/4 {
					flush()
				}
			}
			t.through = b.last
		}
	}
	return err
}

func (r *relay) take(t *turn, message jetstream.Msg) {
	var p program
	if !r.read(message, &p) {
		return
	}
	subject := subjectOf(cmp.Or(p.Group, p.Kernel))
	sent := r.sent[subject]
	unsent := slices.DeleteFunc(slices.Clone(p.Edges), func(edge uint32) bool { return sent[edge] })
	if t.edges.add(subject, unsent) {
		t.bySubject[subject] = append(t.bySubject[subject], p)
		t.size += p.size()
	}
}

func (r *relay) send(ctx context.Context, t *turn) error {
	subjects := slices.Sorted(maps.Keys(t.bySubject))
	for i, subject := range subjects {
		through := r.through
		if i == len(subjects)-1 {
			through = max(through, t.through)
		}
		if err := r.sendBatch(ctx, subject, t.bySubject[subject], through); err != nil {
			return err
		}
	}
	r.through = max(r.through, t.through)
	return nil
}

func (r *relay) sendBatch(ctx context.Context, subject string, programs []program, through uint64) error {
	packed, err := encode(programs)
	if half := len(programs) / 2; err != nil && half > 0 {
		if err := r.sendBatch(ctx, subject, programs[:half], r.through); err != nil {
			return err
		}
		return r.sendBatch(ctx, subject, programs[half:], through)
	} else if err != nil {
		r.log.Warn("a program stays on its machine", "error", err)
		return nil
	}
	message := nats.NewMsg(subject)
	message.Data = packed
	message.Header.Set(throughHeader, strconv.FormatUint(through, 10))
	ack, err := r.js.PublishMsg(ctx, message, jetstream.WithExpectLastSequence(r.last))
	if err != nil {
		return err
	}
	r.last = ack.Sequence
	for _, p := range programs {
		r.sent.add(subject, p.Edges)
	}
	return nil
}

// purge deletes the programs that have been dealt with.
func (r *relay) purge(ctx context.Context) error {
	stream, err := r.js.Stream(ctx, programStream)
	if err != nil || r.through == 0 || r.through > stream.CachedInfo().State.LastSeq {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(r.through+1))
}
