package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/repro/queue"
)

const defaultLeaseSeconds = 300

// queueCommand is one of syzkaller-rust's, all of which take a workdir first and print JSON.
type queueCommand struct {
	use, short  string
	least, most int
	run         func(q queue.Queue, args []string) (any, error)
}

var queueCommands = []queueCommand{
	{
		"sync WORKDIR", "Add the workdir's crashes and timeouts to the queue", 0, 0,
		func(q queue.Queue, _ []string) (any, error) { return q.Sync() },
	},
	{"status WORKDIR [LIMIT]", "Count the entries, and show the first five or LIMIT", 0, 1, queueStatus},
	{
		"peek WORKDIR", "Show the entry that is next", 0, 0,
		func(q queue.Queue, _ []string) (any, error) { return q.Peek(queue.Any) },
	},
	{"claim WORKDIR WORKER [LEASE_SECS]", "Lease the next entry, by default for 300 s", 1, 2,
		func(q queue.Queue, args []string) (any, error) {
			seconds, err := numberAt(args, 1, "LEASE_SECS", defaultLeaseSeconds)
			if err != nil {
				return nil, err
			}
			return q.Claim(args[0], time.Duration(seconds)*time.Second, queue.Any)
		}},
	{"release WORKDIR TYPE SIGNATURE WORKER", "End a lease, with no attempt counted", 3, 3,
		func(q queue.Queue, args []string) (any, error) {
			released, err := q.Release(queue.Key{Type: args[0], Signature: args[1]}, args[2])
			return map[string]bool{"released": released}, err
		}},
	{"requeue WORKDIR TYPE SIGNATURE WORKER OUTCOME", "End a lease with an outcome: succeeded, failed or timed_out", 4,
		4, func(q queue.Queue, args []string) (any, error) {
			return record(q, "requeued", args, args[2])
		}},
	{"attempt WORKDIR TYPE SIGNATURE OUTCOME", "Record an outcome, whoever holds the entry", 3, 3,
		func(q queue.Queue, args []string) (any, error) {
			return record(q, "recorded", args, "")
		}},
}

func init() {
	for _, c := range queueCommands {
		register("repro-queue", func(a *app) *cobra.Command {
			return &cobra.Command{Use: c.use, Short: c.short, Args: cobra.RangeArgs(1+c.least, 1+c.most),
				RunE: func(_ *cobra.Command, args []string) error {
					if _, err := openCrashes(args[0], false); err != nil {
						return err
					}
					answer, err := c.run(queue.Of(args[0]), args[1:])
					if err != nil {
						return err
					}
					return a.printJSON(answer)
				}}
		})
	}
}

// numberAt reads an optional argument.
func numberAt(args []string, index int, name string, otherwise int) (int, error) {
	if index >= len(args) {
		return otherwise, nil
	}
	number, err := strconv.ParseInt(args[index], 10, 32)
	if err != nil || number < 1 {
		return 0, diag.Usagef("%s must be a whole number above 0, not %q", name, args[index])
	}
	return int(number), nil
}

func queueStatus(q queue.Queue, args []string) (any, error) {
	limit, err := numberAt(args, 0, "LIMIT", 5)
	if err != nil {
		return nil, err
	}
	contents, err := q.Read()
	summary := contents.Summary(q.Now().Unix())
	contents.Entries = contents.Entries[:min(len(contents.Entries), limit)]
	return struct {
		queue.Contents
		Summary queue.Summary `json:"summary"`
	}{contents, summary}, err
}

// record takes a type and a signature first, and an outcome last.
func record(q queue.Queue, field string, args []string, worker string) (any, error) {
	outcome := args[len(args)-1]
	if outcome != queue.Succeeded && outcome != queue.Failed && outcome != queue.TimedOut {
		return nil, diag.Usagef("OUTCOME must be succeeded, failed or timed_out, not %q", outcome)
	}
	done, err := q.Record(queue.Key{Type: args[0], Signature: args[1]}, worker, outcome)
	return map[string]bool{field: done}, err
}
