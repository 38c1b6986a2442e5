package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// What a fleet keeps in JetStream. docs/fleet.md has the keys and messages.
const (
	programStream, programSubject = "LONGTAIL_PROGRAMS", "longtail.programs"
	newsStream, newsSubject       = "LONGTAIL_NEWS", "longtail.news"
	jobStream, jobSubject         = "LONGTAIL_JOBS", "longtail.jobs"

	crashBucket    = "longtail_crashes"
	sightingBucket = "longtail_sightings"
	machineBucket  = "longtail_machines"
	detailBucket   = "longtail_details"
	targetBucket   = "longtail_targets"

	// idKey names the metadata that tells one fleet's programs from another's.
	idKey = "longtail_fleet"
)

const (
	day = 24 * time.Hour
	// Past this many, the oldest messages leave a stream. Their programs stay in the workdirs that kept them.
	maxPrograms = 5_000_000
	// Each machine reads the news with up to two consumers. NATS's default would stop a fleet at 1,000.
	maxReaders = 100_000
	// A machine that has not asked about a call for this long gives it up.
	targetLease = day
)

// Prepare makes whatever a fleet's streams lack. With replicas of 0, a cluster keeps three copies.
func (l *Link) Prepare(ctx context.Context, replicas int) error {
	if replicas == 0 && l.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	for bucket, ttl := range map[string]time.Duration{
		crashBucket: 0, sightingBucket: 0, machineBucket: 7 * day, detailBucket: 7 * day, targetBucket: targetLease,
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
		{Name: newsStream, Subjects: []string{newsSubject + ".*"}, MaxMsgs: maxPrograms, MaxConsumers: maxReaders},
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

// A bucket is a stream with this prefix, whose subjects end in its keys. See NATS's ADR-8.
func streamOf(bucket string) string { return "KV_" + bucket }

func keyOf(bucket string, message jetstream.Msg) string {
	return strings.TrimPrefix(message.Subject(), "$KV."+bucket+".")
}
