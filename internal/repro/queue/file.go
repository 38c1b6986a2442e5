package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/jsonlimit"
)

// maxFileSize is many times the queue of a workdir that is full of crashes and timeouts.
const maxFileSize = 64 << 20

func (q Queue) path() string { return filepath.Join(q.Workdir, "repro_queue.json") }

// readFile is for a workdir whose database has never held the queue: one of syzkaller-rust, or of format 3.
func (q Queue) readFile() (Contents, error) {
	c := Contents{Version: version, Entries: []Entry{}}
	text, err := disk.ReadFile(q.path(), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err == nil {
		err = c.decode([]byte(diag.Normalize(string(text))))
	}
	if c.Version > version {
		err = fmt.Errorf("its version is %d, and this longtail reads up to %d", c.Version, version)
	}
	if errors.Is(err, fs.ErrPermission) {
		return c, fmt.Errorf("%w; check that this user may read it", err)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w; move it away, and 'longtail repro-queue sync' makes a new one", q.path(), err)
	}
	return c, nil
}

// decode stops at the first entry that is none, since each takes far more memory than "{}" takes text.
func (c *Contents) decode(text []byte) error {
	file := struct {
		*Contents
		Entries jsonlimit.Each `json:"entries"`
	}{c, func(text []byte) error {
		var e Entry
		if err := json.Unmarshal(text, &e); err != nil {
			return err
		}
		if e.Type == "" {
			return fmt.Errorf("entry %d has no artifact_type", len(c.Entries)+1)
		}
		c.Entries = append(c.Entries, e)
		return nil
	}}
	return json.Unmarshal(text, &file)
}

// export writes the queue in syzkaller-rust's form.
func (q Queue) export(c Contents) error {
	text, _ := json.MarshalIndent(c, "", "  ")
	return disk.WriteFile(q.path(), append(text, '\n'))
}
