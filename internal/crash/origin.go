package crash

import (
	"cmp"
	"encoding/json"
)

// These files say where a crash comes from.
const (
	OriginFile  = "origin.json"
	HistoryFile = "commits.json"
)

// Origin is the kernel and the fuzzer of a crash's first showing.
type Origin struct {
	// Source is the tree's version, with its commit if it has one.
	Source   string `json:"source,omitempty"`
	Compiler string `json:"compiler,omitempty"`
	Cmdline  string `json:"cmdline,omitempty"`
	// Options holds the lines of its config that the code in the report's stack needs, and its detector.
	Options  []string `json:"options,omitempty"`
	Longtail string   `json:"longtail"`
}

// Commit is one that a bisection has named.
type Commit struct {
	Hash    string `json:"commit"`
	Subject string `json:"subject"`
	// Release is the first tag that has it, or "".
	Release string `json:"release,omitempty"`
}

// History has the commits that brought and ended a crash, as far as they are known.
type History struct {
	Cause *Commit `json:"cause,omitempty"`
	Fix   *Commit `json:"fix,omitempty"`
}

// Origin is empty for a crash that another fuzzer has stored.
func (c Crash) Origin() (origin Origin) {
	_ = json.Unmarshal([]byte(c.Read(OriginFile)), &origin)
	return origin
}

// History is empty until the crash has been bisected.
func (c Crash) History() (history History) {
	_ = json.Unmarshal([]byte(c.Read(HistoryFile)), &history)
	return history
}

// WriteJSON saves one of the crash's files.
func (c Crash) WriteJSON(name string, value any) error {
	text, err := json.Marshal(value)
	return cmp.Or(err, c.Write([2]string{name, string(text) + "\n"}))
}
