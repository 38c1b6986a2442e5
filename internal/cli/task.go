package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
)

// taskFlags holds the flags of the commands that put guests to work on given programs or calls.
type taskFlags struct {
	fuzzFlags
}

func (f *taskFlags) addFlags(flags *pflag.FlagSet) {
	f.fuzzFlags.addFlags(flags)
	f.addCallFlags(flags)
	f.spec.addFlags(flags)
}

func (f *taskFlags) settle(a *app, flags *pflag.FlagSet) (err error) {
	if err := cmp.Or(f.fuzzFlags.settle(a, flags), f.check()); err != nil {
		return err
	}
	f.Target, err = a.loadTarget(f.spec)
	return err
}

// runTask works on a copy of the workdir's corpus, if it is wanted and there is one, so a run can go
// on in the workdir meanwhile.
func (a *app) runTask(ctx context.Context, f taskFlags, withCorpus bool, task campaign.Task) error {
	scratch, err := os.MkdirTemp("", "longtail")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if withCorpus {
		_, err := readStore(f.workdir, func(store *corpus.Store) (any, error) { return nil, store.CopyTo(scratch) })
		if err != nil && !errors.Is(err, corpus.ErrNoDatabase) {
			return err
		}
	}
	f.CrashDir = f.workdir
	f.workdir = scratch
	f.Task = task
	f.VMs = max(f.VMs, 1)
	_, err = a.fuzz(ctx, &f.fuzzFlags)
	return cmp.Or(err, ctx.Err())
}
