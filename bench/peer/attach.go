package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"longtail/bench/internal/side"
	"longtail/internal/vm"
)

// attachedRun runs syz-manager with 'longtail seed attach' on the same core.
func (b *bench) attachedRun(ctx context.Context, core string) error {
	s, settingErr := b.bestSetting()
	port, err := vm.FreePort()
	if err := errors.Join(err, settingErr); err != nil {
		return err
	}
	s.http = fmt.Sprint("127.0.0.1:", port)
	_, err = side.Kept(b.out, "attached", func(dir string) (run, error) {
		return b.runManager(ctx, core, dir, s, b.attached)
	})
	return err
}

// callsCovered counts the distinct calls of the programs that a run had kept by some time.
func (b *bench) callsCovered(r run, seconds float64) float64 {
	covered := map[string]bool{}
	for _, p := range r.Programs {
		for _, call := range b.target.CallsIn(p.Text) {
			if call != nil && p.Seconds <= seconds {
				covered[call.Name] = true
			}
		}
	}
	return float64(len(covered))
}

func (b *bench) listAttached(w *strings.Builder, alone []judged) error {
	attached, err := side.Load[run](b.out, "attached")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// The other runs' samples are not quite in step, and get the benefit of it.
	seconds := attached.Seconds + sampleInterval.Seconds()/2
	fmt.Fprintf(w, "\nAfter %.0f s, syz-manager's corpus held %s calls alone, and %.0f with seed attach.\n",
		attached.Seconds,
		spreadOf(alone, func(j judged) float64 { return b.callsCovered(j.run, seconds) }).format(0),
		b.callsCovered(attached, seconds))
	return err
}
