package fleet

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/campaign"
	"longtail/internal/crash"
)

// A job whose machine has given no sign for this long goes to another.
const jobLease = 20 * time.Second

// queue names the jobs of this machine's kernel: a crash may not happen on any other.
func (m *Member) queue() string { return strings.ReplaceAll(m.run.Kernel(), "/", "-") }

// queueJob asks for a reproducer, unless the queue holds the crash already.
func (m *Member) queueJob(ctx context.Context, id string) error {
	_, err := m.js.Publish(ctx, jobSubject+"."+m.queue()+"."+id, []byte(id),
		jetstream.WithExpectLastSequencePerSubject(0))
	if errors.Is(err, jetstream.ErrKeyExists) {
		return nil
	}
	return err
}

// takeJobs works on the queue for as long as this machine has time for it.
func (m *Member) takeJobs(ctx context.Context) error {
	if !m.run.HasTimeToReproduce() {
		return nil
	}
	const maxMachines = 1 << 16
	consumer, err := m.js.CreateOrUpdateConsumer(ctx, jobStream, jetstream.ConsumerConfig{
		Durable: m.queue(), FilterSubject: jobSubject + "." + m.queue() + ".*", AckWait: jobLease,
		MaxWaiting: maxMachines, InactiveThreshold: 30 * day,
	})
	for err == nil && m.run.HasTimeToReproduce() {
		var job jetstream.Msg
		waiting, stop := context.WithTimeout(ctx, jobLease/2)
		job, err = consumer.Next(jetstream.FetchContext(waiting))
		stop()
		if err == nil {
			err = m.work(ctx, job)
		} else if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	return err
}

var crashID = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (m *Member) work(ctx context.Context, job jetstream.Msg) error {
	id, attempts := string(job.Data()), 0
	if !crashID.MatchString(id) {
		return job.Term()
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	go m.repeat(working, "holding a job", jobLease/5, func(context.Context) error { return job.InProgress() })

	var found part
	attemptsKey := "attempts." + id + "." + m.queue()
	reproduced, reproErr := m.get(ctx, crashBucket, reproPart+"."+id, &part{})
	_, attemptsErr := m.get(ctx, crashBucket, attemptsKey, &attempts)
	known, err := m.get(ctx, crashBucket, foundPart+"."+id, &found)
	// A copy of the bucket may lag behind the queue. The job comes again when its lease ends.
	err = errors.Join(err, reproErr, attemptsErr)
	if err != nil || !known {
		return err
	}
	if reproduced || attempts >= campaign.MaxAttempts {
		return job.DoubleAck(ctx)
	}
	reproduced, err = m.reproduce(ctx, id, found, max(attempts, 0))
	stop()
	switch {
	case ctx.Err() != nil:
		return job.Nak()
	case reproduced:
		// Should this fail, the next machine to get the job finds the reproducer, or makes its own.
		if err := m.tellCrashes(ctx); err != nil {
			return err
		}
		return job.DoubleAck(ctx)
	}
	return errors.Join(err, m.put(ctx, crashBucket, attemptsKey, attempts+1),
		job.NakWithDelay(time.Duration(attempts+1)*time.Minute))
}

func (m *Member) reproduce(ctx context.Context, id string, found part, attempt int) (reproduced bool, err error) {
	var saved crash.Crash
	err = m.run.Write(func() (err error) {
		saved, _, err = savePart(m.run.Crashes(), foundPart, found)
		return err
	})
	if err != nil || saved.Settled() {
		return saved.Settled(), err
	}
	m.log.Info("took a job from the fleet", "title", saved.Title, "found_by", found.Machine)
	err = m.run.Reproduce(ctx, id, attempt)
	return hasPart(saved, reproPart), err
}
