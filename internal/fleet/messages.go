package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/jsonlimit"
)

// Every message is JSON, packed with zstd. Packed, it must fit NATS's default limit of 1 MiB with its headers.
const maxPacked, maxUnpacked = 1_000_000, 16 << 20

var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpacked))

	errTooLarge = fmt.Errorf("it is over the limit of %d MiB, of %d bytes once packed, or of values",
		maxUnpacked>>20, maxPacked)
)

// limitsOf leaves room for programs' edges and blocks, for every call's counts, and for
// a title for each of a machine's guests.
func limitsOf(value any) jsonlimit.Limits {
	switch value.(type) {
	case program, *program, []program, *[]program, details, *details:
		return jsonlimit.Limits{Values: 1 << 20, Depth: 16}
	}
	return jsonlimit.Limits{Values: 1 << 12, Depth: 16}
}

func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	packed := packer.EncodeAll(text, nil)
	if len(text) > maxUnpacked || len(packed) > maxPacked || limitsOf(value).Check(text) != nil {
		return nil, errTooLarge
	}
	return packed, err
}

func decode(packed []byte, value any) error {
	text, err := unpacker.DecodeAll(packed, nil)
	if err != nil {
		return err
	}
	return limitsOf(value).Unmarshal(text, value)
}

// read decodes a message. One that makes no sense is passed over, or it would stop its stream for good.
func (l *Link) read(message jetstream.Msg, value any) bool {
	err := decode(message.Data(), value)
	if err != nil {
		l.log.Warn("a message of the fleet cannot be read, and is passed over",
			"subject", message.Subject(), "error", err)
	}
	return err == nil
}

// get leaves value alone if the key has none.
func (l *Link) get(ctx context.Context, bucket, key string, value any) (found bool, err error) {
	kv, err := l.bucket(ctx, bucket)
	if err != nil {
		return false, err
	}
	entry, err := kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, decode(entry.Value(), value)
}

func (l *Link) put(ctx context.Context, bucket, key string, value any) error {
	kv, bucketErr := l.bucket(ctx, bucket)
	packed, err := encode(value)
	err = errors.Join(err, bucketErr)
	if err == nil {
		_, err = kv.Put(ctx, key, packed)
	}
	return err
}

// create is put for a key that has no value. Of all machines that try, one has created it.
func (l *Link) create(ctx context.Context, bucket, key string, value any) (created bool, err error) {
	kv, bucketErr := l.bucket(ctx, bucket)
	packed, err := encode(value)
	err = errors.Join(err, bucketErr)
	if err == nil {
		_, err = kv.Create(ctx, key, packed)
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		return false, nil
	}
	return err == nil, err
}

// bucket spares the server a request with each use.
func (l *Link) bucket(ctx context.Context, name string) (jetstream.KeyValue, error) {
	if known, ok := l.buckets.Load(name); ok {
		return known.(jetstream.KeyValue), nil
	}
	kv, err := l.js.KeyValue(ctx, name)
	if err == nil {
		l.buckets.Store(name, kv)
	}
	return kv, err
}
