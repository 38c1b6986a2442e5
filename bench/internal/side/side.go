// Package side holds what the benchmarks share that run longtail and syz-manager side by side.
package side

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Job is work for one core.
type Job func(ctx context.Context, core string) error

// OnCores gives each job a core to itself.
func OnCores(ctx context.Context, cores []string, jobs []Job) error {
	queue := make(chan Job, len(jobs))
	for _, j := range jobs {
		queue <- j
	}
	close(queue)
	group, ctx := errgroup.WithContext(ctx)
	for _, core := range cores {
		group.Go(func() error {
			for j := range queue {
				if err := j(ctx, core); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Pinned returns a command that stays on one core, with all that it starts.
func Pinned(ctx context.Context, core string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", core}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Kept returns a result of an earlier invocation, or else makes it in an empty directory under out.
func Kept[T any](out, name string, produce func(dir string) (T, error)) (T, error) {
	value, err := Load[T](out, name)
	if !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	log.Println("starting", name)
	dir := filepath.Join(out, name)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return value, err
	}
	value, err = produce(dir)
	if err != nil {
		return value, err
	}
	return value, WriteJSON(dir+".json", value)
}

// Load returns what Kept has made.
func Load[T any](out, name string) (value T, err error) {
	text, err := os.ReadFile(filepath.Join(out, name+".json"))
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// WriteJSON saves a value.
func WriteJSON(path string, value any) error {
	text, err := json.Marshal(value)
	return errors.Join(err, os.WriteFile(path, text, 0o644))
}
