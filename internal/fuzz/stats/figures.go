package stats

// Run is a snapshot of the fuzzer. Unless they say otherwise, its counts include earlier runs.
type Run struct {
	Execs    int64 `json:"execs"`
	RunExecs int64 `json:"run_execs"`
	// RunCalls counts the calls of this run's programs.
	RunCalls int64 `json:"run_calls"`
	// Timeouts counts this run's programs that were killed for taking too long.
	Timeouts int64 `json:"timeouts"`
	// Overflows counts this run's calls that filled KCOV's buffer.
	Overflows int64 `json:"kcov_overflows"`
	// Skipped counts the calls that this run has left out of programs, since they would repeat a crash.
	Skipped int64 `json:"known_crashes_skipped"`
	// Coverage counts the kernel's blocks that any program has reached.
	Coverage int `json:"coverage"`
	// CorpusEdges counts the edges that stored programs reach every time.
	CorpusEdges int `json:"corpus_edges"`
	Corpus      int `json:"corpus"`
	// Pruned counts the programs that this run has deleted because others subsume them.
	Pruned int `json:"corpus_pruned"`
	// Unusable counts stored programs that do not fit today's descriptions or enabled calls.
	Unusable     int `json:"corpus_unusable"`
	CallsEnabled int `json:"calls_enabled"`
	// CallsCovered counts the enabled calls that a program is kept for.
	CallsCovered   int                 `json:"calls_covered"`
	CallsSucceeded int                 `json:"calls_succeeded"`
	Strategies     map[string]Strategy `json:"strategies"`
}

// Call counts one call's runs over the life of a workdir.
type Call struct {
	Execs     int64 `json:"execs"`
	Succeeded int64 `json:"succeeded"`
	// Covered is set if a program is kept for the call.
	Covered bool `json:"covered"`
	// Inputs counts those programs, and Coverage their edges. Programs counts all that hold the call.
	Inputs   int `json:"inputs"`
	Coverage int `json:"coverage"`
	Programs int `json:"programs"`
	// Errnos counts the call's errors by name, up to its first success.
	Errnos map[string]int64 `json:"errnos,omitempty"`
	// These are as in seed.Progress.
	Missing string `json:"missing_resource,omitempty"`
	Stuck   string `json:"stuck,omitempty"`
	Unlocks int    `json:"unlocks,omitempty"`
	Planning
}

// Planning is the planner's work for one call: its programs, their new blocks, and whether the call succeeded in one.
type Planning struct {
	Planned       int64 `json:"planned,omitempty"`
	PlannedBlocks int64 `json:"planned_blocks,omitempty"`
	PlanWorked    bool  `json:"plan_worked,omitempty"`
}

// Strategy says what one way of getting programs has done in this run.
type Strategy struct {
	Execs  int64 `json:"execs"`
	Blocks int64 `json:"blocks"`
	Edges  int64 `json:"edges"`
	// Seconds is the guests' time, without triage.
	Seconds float64 `json:"seconds"`
}

// Area says what this run has spent on a description file or on a goal, and what it has gained.
type Area struct {
	Name          string  `json:"name"`
	Execs         int64   `json:"execs"`
	Seconds       float64 `json:"seconds"`
	TriageSeconds float64 `json:"triage_seconds"`
	Blocks        int64   `json:"blocks"`
	Programs      int     `json:"programs"`
}
