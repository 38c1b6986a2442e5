package corpus

import (
	"database/sql"
	"fmt"
	"sync"
)

// pendingEdit is a change that waits for a commit. Its edit may be run more than once.
type pendingEdit struct {
	edit func(*sql.Tx) error
	done bool
	err  error
}

// groupCommit lets the changes that arrive during one sync share the next.
type groupCommit struct {
	mu      sync.Mutex
	waiting []*pendingEdit
	// leader is held during a commit, and guards the outcomes.
	leader sync.Mutex
}

// change returns once an edit is on the disk, whole or not at all.
func (s *Store) change(edit func(*sql.Tx) error) error {
	if s.writer == nil {
		return fmt.Errorf("%s is open only for reading", s.path)
	}
	once := func() error {
		if err := s.checkInPlace(); err != nil {
			return err
		}
		return writeError(s.path, s.commits.commit(s.writer, edit))
	}
	if s.Retry != nil {
		return s.Retry(once)
	}
	return once()
}

func (g *groupCommit) commit(db *sql.DB, edit func(*sql.Tx) error) error {
	own := &pendingEdit{edit: edit}
	g.mu.Lock()
	g.waiting = append(g.waiting, own)
	g.mu.Unlock()

	g.leader.Lock()
	defer g.leader.Unlock()
	if own.done {
		return own.err
	}
	g.mu.Lock()
	group := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	err := transact(db, group...)
	for _, pending := range group {
		pending.done = true
		pending.err = err
		// One edit's failure is not the others'.
		if err != nil && len(group) > 1 {
			pending.err = transact(db, pending)
		}
	}
	return own.err
}

func transact(db *sql.DB, group ...*pendingEdit) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	for _, pending := range group {
		if err := pending.edit(tx); err != nil {
			_ = tx.Rollback()
			return err
		}
	}
	return tx.Commit()
}
