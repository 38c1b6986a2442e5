package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// What a fleet keeps in JetStream. docs/fleet.md has the keys and messages.
const (
	programStream, programSubject = "LONGTAIL_PROGRAMS", "longtail.programs"
	jobStream, jobSubject         = "LONGTAIL_JOBS", "longtail.jobs"

	crashBucket    = "longtail_crashes"
	sightingBucket = "longtail_sightings"
	machineBucket  = "longtail_machines"
	targetBucket   = "longtail_targets"

	// idKey names the metadata that tells one fleet's programs from another's.
	idKey = "longtail_fleet"
)

const (
	day = 24 * time.Hour
	// Past this many, the oldest programs leave the stream. They stay in the workdirs that kept them.
	maxPrograms = 5_000_000
	// A machine that has not asked about a call for this long gives it up.
	targetLease = day
)

// Prepare makes whatever a fleet's streams lack. With replicas of 0, a cluster keeps three copies.
func (l *Link) Prepare(ctx context.Context, replicas int) error {
	if replicas == 0 && l.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	for bucket, ttl := range map[string]time.Duration{
		crashBucket: 0, sightingBucket: 0, machineBucket: 7 * day, targetBucket: targetLease,
	} {
		_, err := l.js.KeyValue(ctx, bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			_, err = l.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, TTL: ttl, Replicas: replicas})
		}
		if err != nil {
			return err
		}
	}
	// The programs come last: machines take them as the sign that all is there.
	for _, cfg := range []jetstream.StreamConfig{
		{
			Name: jobStream, Subjects: []string{jobSubject + ".>"}, Retention: jetstream.WorkQueuePolicy,
			MaxAge: 30 * day,
		},
		{
			Name: programStream, Subjects: []string{programSubject}, MaxMsgs: maxPrograms,
			Metadata: map[string]string{idKey: rand.Text()},
		},
	} {
		_, err := l.js.Stream(ctx, cfg.Name)
		cfg.Replicas = replicas
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, err = l.js.CreateStream(ctx, cfg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// identify returns the fleet's ID. Places in streams are saved under it, so a new fleet gets everything again.
func (l *Link) identify(ctx context.Context) (string, error) {
	stream, err := l.js.Stream(ctx, programStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "", errors.New("the server has no fleet on it; run 'longtail fleet serve' there, or with its --url")
	} else if err != nil {
		return "", err
	}
	return stream.CachedInfo().Config.Metadata[idKey], nil
}

// batch is some messages that follow each other in a stream.
type batch struct {
	messages []jetstream.Msg
	// last is the place of the last one, and left counts those after it.
	last, left uint64
}

const batchSize, prefetchBytes, idleCheck = 64, 4 << 20, 10 * time.Second

var errGap = errors.New("messages were lost on the way")

// follow hands over what a stream holds after a place, and what comes to it, until any doubt arises.
// The server keeps nothing for a reader that is away.
func (l *Link) follow(ctx context.Context, name string, after uint64, handle func(batch) error) error {
	stream, err := l.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	// A stream that was restored from a backup has gone back.
	if after > stream.CachedInfo().State.LastSeq {
		after = 0
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 5 * time.Minute,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(prefetchBytes))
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
func (l *Link) resume(ctx context.Context, store places, name string, handle func(batch) error) error {
	var after uint64
	key, err := l.loadPlace(ctx, store, name, &after)
	if err != nil {
		return err
	}
	return l.follow(ctx, name, after, func(b batch) error {
		if err := handle(b); err != nil {
			return err
		}
		return store.Save(key, b.last)
	})
}

// A bucket is a stream with this prefix, whose subjects end in its keys. See NATS's ADR-8.
func streamOf(bucket string) string { return "KV_" + bucket }

func keyOf(bucket string, message jetstream.Msg) string {
	return strings.TrimPrefix(message.Subject(), "$KV."+bucket+".")
}
