package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
)

// subjectOf returns the subject of a group's news. A group is the machines with one kernel and one set of calls.
func subjectOf(group string) string { return newsSubject + "." + corpus.Hash(group)[:16] }

// receiver takes some programs, and is told how many more batches wait.
type receiver func(found []fuzz.Shared, left uint64) error

// unpacking hands over one message at a time, since a batch of small ones can unpack to a gigabyte.
func (l *Link) unpacking(handle receiver) func(batch) error {
	return func(b batch) error {
		for i, message := range b.messages {
			var programs []program
			if !l.read(message, &programs) {
				continue
			}
			found := make([]fuzz.Shared, len(programs))
			for n, p := range programs {
				found[n] = p.shared()
			}
			if err := handle(found, b.left+uint64(len(b.messages)-i-1)); err != nil {
				return err
			}
		}
		return nil
	}
}

// receiveNews follows a subject, or with "" all of them.
func (l *Link) receiveNews(ctx context.Context, store places, subject string, handle receiver) error {
	return l.resume(ctx, store, feed{stream: newsStream, subject: subject}, l.unpacking(handle))
}

// otherGroupsInterval is short beside the time that running their programs takes.
const otherGroupsInterval = 5 * time.Second

// otherGroups reads what machines with another kernel or other calls have found. Each such program must be run,
// so they are kept out of the way of the machine's own group.
type otherGroups struct {
	*Link
	store  places
	own    string
	handle receiver
	// read counts each subject's messages when it was last read to its end.
	read map[string]uint64
}

func (o *otherGroups) receive(ctx context.Context) error {
	stream, err := o.js.Stream(ctx, newsStream)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(newsSubject+".*"))
	if err != nil {
		return err
	}
	counts := info.State.Subjects
	for _, subject := range slices.Sorted(maps.Keys(counts)) {
		if subject == o.own || counts[subject] == o.read[subject] {
			continue
		}
		if err := o.resume(ctx, o.store, feed{newsStream, subject, true}, o.unpacking(o.handle)); err != nil {
			return err
		}
		o.read[subject] = counts[subject]
	}
	return nil
}
