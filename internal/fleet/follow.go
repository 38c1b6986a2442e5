package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// batch is some messages that follow each other in a stream.
type batch struct {
	messages []jetstream.Msg
	// last is the place of the last one, and left counts those after it.
	last, left uint64
}

const batchSize, prefetchBytes, idleCheck = 64, 4 << 20, 10 * time.Second

var errGap = errors.New("messages were lost on the way")

// feed is the messages of a stream, or of one of its subjects.
type feed struct {
	stream, subject string
	// once leaves out those that are yet to come.
	once bool
}

// follow hands over a feed's messages after a place, until any doubt arises.
// The server keeps nothing for a reader that is away.
func (l *Link) follow(ctx context.Context, f feed, after uint64, handle func(batch) error) error {
	stream, err := l.js.Stream(ctx, f.stream)
	if err != nil {
		return err
	}
	// A stream that was restored from a backup has gone back.
	if after > stream.CachedInfo().State.LastSeq {
		after = 0
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, FilterSubject: f.subject,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 5 * time.Minute,
	})
	if err != nil {
		return err
	}
	if f.once {
		// One that stays behind ends by itself.
		defer func() { _ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()
		if consumer.CachedInfo().NumPending == 0 {
			return nil
		}
	}
	// With only a limit in bytes, the client makes room for a million messages.
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(batchSize, prefetchBytes))
	if err != nil {
		return err
	}
	defer messages.Stop()
	var b batch
	for received := uint64(0); ; {
		waiting, stop := context.WithTimeout(ctx, idleCheck)
		message, err := messages.Next(jetstream.NextContext(waiting))
		stop()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			// The loss of the newest message leaves no gap to see.
			if info, err := consumer.Info(ctx); err != nil || info.Delivered.Consumer != received ||
				info.NumPending > 0 {
				return errors.Join(errGap, err)
			}
			if f.once && len(b.messages) == 0 {
				return nil
			}
			b.left = 0
		} else if err != nil {
			return err
		} else if meta, err := message.Metadata(); err != nil || meta.Sequence.Consumer != received+1 {
			return errors.Join(errGap, err)
		} else {
			received++
			b = batch{append(b.messages, message), meta.Sequence.Stream, meta.NumPending}
		}
		if len(b.messages) >= batchSize || len(b.messages) > 0 && b.left == 0 {
			if err := handle(b); err != nil {
				return err
			}
			if f.once && (b.left == 0 || b.last >= stream.CachedInfo().State.LastSeq) {
				return nil
			}
			b = batch{}
		}
	}
}

// places keeps how far a workdir has got in each of a fleet's streams. A corpus.Store is one.
type places interface {
	Load(key string, value any) error
	Save(key string, value any) error
}

func (l *Link) loadPlace(ctx context.Context, store places, what string, place any) (key string, err error) {
	id, err := l.identify(ctx)
	if err != nil {
		return "", err
	}
	key = fmt.Sprintf("fleet/%s/%s", id, what)
	return key, store.Load(key, place)
}

// resume is follow from where the workdir left off. A batch comes again unless handle has finished it.
func (l *Link) resume(ctx context.Context, store places, f feed, handle func(batch) error) error {
	var after uint64
	key, err := l.loadPlace(ctx, store, cmp.Or(f.subject, f.stream), &after)
	if err != nil {
		return err
	}
	return l.follow(ctx, f, after, func(b batch) error {
		if err := handle(b); err != nil {
			return err
		}
		return store.Save(key, b.last)
	})
}
