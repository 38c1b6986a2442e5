package bisect

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"longtail/internal/disk"
	"longtail/internal/git"
	"longtail/internal/hostdeps"
)

// checkout is a work tree of longtail's own, which borrows the objects of the user's repository.
// It is kept, so that each build starts from the last.
type checkout struct {
	dir  string
	lock *flock.Flock
}

func openCheckout(ctx context.Context, tree string, log *slog.Logger) (*checkout, error) {
	objects, err := git.Line(ctx, tree, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return nil, err
	}
	root, err := hostdeps.CacheDir(filepath.Join("bisect", fmt.Sprintf("%x", sha256.Sum256([]byte(objects)))[:12]))
	if err != nil {
		return nil, err
	}
	c := &checkout{filepath.Join(root, "source"), flock.New(filepath.Join(root, "lock"))}
	if locked, _ := c.lock.TryLock(); !locked {
		log.Info("waiting for another bisection of this tree")
		if _, err := c.lock.TryLockContext(ctx, time.Second); err != nil {
			return nil, err
		}
	}
	_, err = git.Line(ctx, root, "init", "--quiet", c.dir)
	if err == nil {
		// A git that was killed has left its lock.
		err = errors.Join(disk.Remove(filepath.Join(c.dir, ".git/index.lock")),
			disk.WriteFile(filepath.Join(c.dir, ".git/objects/info/alternates"), []byte(objects+"\n")))
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// moveTo writes only the files that differ.
func (c *checkout) moveTo(ctx context.Context, commit string) error {
	_, err := git.Line(ctx, c.dir, "read-tree", "-u", "--reset", commit)
	return err
}

func (c *checkout) close() { _ = c.lock.Unlock() }
