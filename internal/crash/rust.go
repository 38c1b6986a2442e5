package crash

import (
	"encoding/json"
	"os"
	"time"
)

// RustProgramFile holds the latest program of a crash or a timeout that syzkaller-rust has saved.
const RustProgramFile = "repro.json"

// RustPrograms names the files with syzkaller-rust's programs, oldest first, unless the crash has logs to go by.
func (c Crash) RustPrograms() (names []string) {
	if len(c.Logs()) > 0 {
		return nil
	}
	for _, name := range []string{"first_" + RustProgramFile, RustProgramFile} {
		if _, err := os.Stat(c.Path(name)); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// readRust sums up a crash of syzkaller-rust's. Its description is a line of the console, which no report's
// title would match, so the title comes from its log.
func (c *Crash) readRust() {
	var meta struct {
		Count int   `json:"occurrences"`
		First int64 `json:"first_seen_unix_secs"`
		Last  int64 `json:"last_seen_unix_secs"`
	}
	if json.Unmarshal([]byte(c.Read("metadata.json")), &meta) != nil || meta.Count < 1 {
		return
	}
	c.Count = meta.Count
	c.First = time.Unix(meta.First, 0).UTC()
	c.Last = time.Unix(meta.Last, 0).UTC()
	if report := Parse(c.Read("log")); report != nil {
		c.Title = report.Title
	}
}
