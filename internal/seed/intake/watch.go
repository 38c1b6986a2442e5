package intake

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"longtail/internal/seed"
)

const scanInterval = 500 * time.Millisecond

// Watch submits the files that appear in a directory, until ctx ends.
func (in *Intake) Watch(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("making the seed directory: %w", err)
	}
	watcher := seed.Watcher{Dir: dir}
	for {
		began := time.Now()
		// A directory that has been removed holds no seeds, and may be made again.
		paths, _ := watcher.Scan()
		// Scanning a great many files must not become the host's main work.
		pause := max(scanInterval, 50*time.Since(began))
		var group errgroup.Group
		group.SetLimit(AtOnce)
		for i := 0; i < len(paths) && ctx.Err() == nil; i++ {
			group.Go(func() error { return in.submitFile(paths[i]) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (in *Intake) submitFile(path string) error {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, seed.MaxSize+1))
		file.Close()
	}
	if err != nil {
		in.Log.Warn("a seed cannot be read", "error", err)
		return nil
	}
	verdict, err := in.Submit(path, string(text))
	if verdict.State == seed.Invalid && !verdict.Repeated && in.verdicts[0].Load() <= invalidSeedsLogged {
		in.Log.Warn("invalid seed; 'longtail seed list' shows all, and 'longtail prog repair' may mend them",
			"file", path, "reason", verdict.Reason)
	}
	return err
}

const invalidSeedsLogged = 5
