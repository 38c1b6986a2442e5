// Package bisect finds the commit that brought a crash, or the one that ended it.
package bisect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/git"
	"longtail/internal/guests"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
)

// Options says where to look.
type Options struct {
	// Tree is the user's repository, which is only read.
	Tree string
	// Bad has the crash, and Good has not. The later of them may be "" for HEAD, and Good also to look for one.
	Good, Bad string
	// Fix is set if Good is the later one.
	Fix bool
	// Build says how to build each commit. Its Source is not used.
	Build kernel.Options
	// Guest returns the guests of one kernel.
	Guest func(ctx context.Context, image string) (guests.Config, error)
	// Setup is the guests', but for their kernel.
	Setup   repro.Setup
	Target  *prog.Target
	Workdir string
	Log     *slog.Logger
}

// Result is the commit that was sought.
type Result struct {
	crash.Commit
	Title string `json:"title"`
	// Confidence is the chance that it is the one, given how often the reproducer misses.
	Confidence float64 `json:"confidence"`
	// Others lists the commits that it cannot be told from, since those between them could not be tested.
	Others []crash.Commit `json:"others"`
	// Tested counts commits.
	Tested int    `json:"tested"`
	Tests  []Test `json:"tests"`
}

// bisection is the work in progress. Its journal is saved after each test.
type bisection struct {
	Options
	subject  *judge.Subject
	journal  journal
	path     string
	checkout *checkout
}

type journal struct {
	Title string `json:"title"`
	Tests []Test `json:"tests"`
}

// Run carries on from where an earlier one with the same subject and options was stopped.
func Run(ctx context.Context, s *judge.Subject, opts Options) (*Result, error) {
	if !s.IsReproducer() && !s.IsFile {
		return nil, fmt.Errorf("the crash has no reproducer yet; 'longtail repro %.8s' looks for one", s.Saved.ID)
	}
	b := &bisection{Options: opts, subject: s, journal: journal{Title: s.Known.Title}}
	if err := b.resolveEnds(ctx); err != nil {
		return nil, err
	}
	var err error
	b.checkout, err = openCheckout(ctx, opts.Tree, opts.Log)
	if err != nil {
		return nil, err
	}
	defer b.checkout.close()
	if err := b.openJournal(); err != nil {
		return nil, err
	}
	if err := b.checkEnds(ctx); err != nil {
		return nil, err
	}
	oldest, newest := b.Good, b.Bad
	if b.Fix {
		oldest, newest = newest, oldest
	}
	history, err := readHistory(ctx, b.Tree, oldest, newest)
	if err != nil {
		return nil, err
	}
	for {
		search := b.searchIn(history)
		commit := search.next()
		if commit == "" {
			return b.conclude(ctx, search)
		}
		left, _ := search.likeliest()
		b.Log.Info("bisecting", "commits_left", len(left))
		if _, err := b.test(ctx, commit, 1, search.runsNeeded()); err != nil {
			return nil, err
		}
	}
}

func (b *bisection) searchIn(h *history) *search {
	isOutside := func(t Test) bool {
		_, inside := h.index[t.Commit]
		return !inside
	}
	return &search{h, b.Fix, slices.DeleteFunc(slices.Clone(b.journal.Tests), isOutside)}
}

func (b *bisection) resolveEnds(ctx context.Context) error {
	if err := hostdeps.Require("bisecting", hostdeps.Git); err != nil {
		return err
	}
	if b.Fix && b.Bad == "" {
		return diag.Usagef("--fix needs --bad, a commit that has the crash")
	}
	b.Bad = cmp.Or(b.Bad, "HEAD")
	earlier, later := &b.Good, &b.Bad
	if b.Fix {
		b.Good = cmp.Or(b.Good, "HEAD")
		earlier, later = later, earlier
	}
	names := [2]string{*earlier, *later}
	for _, end := range []*string{earlier, later} {
		if *end == "" {
			continue
		}
		hash, err := git.Line(ctx, b.Tree, "rev-parse", "--verify", "--end-of-options", strings.TrimSpace(*end)+"^{commit}")
		if err != nil {
			return diag.Usagef("%s is no commit in %s (%s); name the top of the repository with --kernel-source",
				*end, b.Tree, diag.Printable(err.Error()))
		}
		*end = hash
	}
	if *earlier == "" {
		return nil
	}
	if _, err := git.Line(ctx, b.Tree, "merge-base", "--is-ancestor", *earlier, *later); err != nil || *earlier == *later {
		return diag.Usagef("%s must be an ancestor of %s: --good comes before --bad, or with --fix after it",
			names[0], names[1])
	}
	return nil
}

// openJournal finds the tests that were made with the same reproducer and set-up. They hold for any range.
func (b *bisection) openJournal() error {
	recipe, err := kernel.Fingerprint(b.Build)
	if err != nil {
		return err
	}
	guest, _ := json.Marshal(b.Setup)
	key := sha256.Sum256(fmt.Appendln(nil, b.subject.Text, b.journal.Title, recipe, guest))
	b.path = filepath.Join(b.Workdir, "bisect", fmt.Sprintf("%x.json", key[:8]))
	text, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return disk.MkdirAll(filepath.Dir(b.path))
	}
	if err := cmp.Or(err, json.Unmarshal(text, &b.journal)); err != nil {
		return fmt.Errorf("%s: %w; remove it to start anew", b.path, err)
	}
	// What has kept a commit from working may have been mended, such as a missing tool.
	isEnd := func(t Test) bool { return t.Result == Skipped && (t.Commit == b.Good || t.Commit == b.Bad) }
	b.journal.Tests = slices.DeleteFunc(b.journal.Tests, isEnd)
	b.Log.Info("carrying on", "tests", len(b.journal.Tests), "from", b.path)
	return nil
}

// The rate of crashing is measured until there have been this many crashes, or runs.
const crashesMeasured, mostRunsMeasured = 5, 100

// checkEnds sees that the crash is at one end and not at the other, and finds that one if it is not given.
func (b *bisection) checkEnds(ctx context.Context) error {
	bad, err := b.once(ctx, b.Bad, crashesMeasured, mostRunsMeasured)
	if err != nil {
		return err
	}
	if bad.Result != Crashed {
		return fmt.Errorf("the crash does not show at %.12s: %s; name a commit that has it with --bad", b.Bad,
			cmp.Or(bad.Reason, fmt.Sprintf("%d runs ended well", bad.Runs)))
	}
	runs := (&search{tests: b.journal.Tests}).runsNeeded()
	if b.Good == "" {
		return b.findGood(ctx, runs)
	}
	good, err := b.once(ctx, b.Good, 1, runs)
	if err == nil && good.Result != Clean {
		err = fmt.Errorf("--good %.12s will not do: %s; name another", b.Good, cmp.Or(good.Reason, "it crashes too"))
	}
	return err
}

// findGood goes back ever further along the first parents.
func (b *bisection) findGood(ctx context.Context, runs int) error {
	list, err := git.Line(ctx, b.Tree, "rev-list", "--first-parent", b.Bad)
	if err != nil {
		return err
	}
	commits := strings.Fields(list)
	const firstStep, growth = 16, 4
	for back, last := firstStep, 0; last < len(commits)-1; back *= growth {
		last = min(back, len(commits)-1)
		t, err := b.once(ctx, commits[last], 1, runs)
		if err != nil || t.Result == Clean {
			b.Good = commits[last]
			return err
		}
	}
	return errors.New("none of the earlier commits that were tried both works and lacks the crash; name one with --good")
}

// once is test, unless the journal has the commit already. A crash outranks the rest.
func (b *bisection) once(ctx context.Context, commit string, crashes, runs int) (known Test, err error) {
	for _, t := range b.journal.Tests {
		if t.Commit == commit && known.Result != Crashed {
			known = t
		}
	}
	if known.Commit != "" && (known.Result != Crashed || known.Crashes >= crashes || known.Runs >= runs) {
		return known, nil
	}
	return b.test(ctx, commit, crashes, runs)
}

func (b *bisection) conclude(ctx context.Context, s *search) (*Result, error) {
	commits, confidence := s.likeliest()
	if len(commits) == 0 {
		return nil, fmt.Errorf("no one commit explains where the crash shows; %s has the tests", b.path)
	}
	result := &Result{
		Commit: b.describe(ctx, commits[0]), Title: b.journal.Title, Confidence: math.Floor(confidence*1000) / 1000,
		Others: []crash.Commit{}, Tests: s.tests,
	}
	const mostListed = 50
	for _, other := range commits[1:min(len(commits), mostListed)] {
		result.Others = append(result.Others, b.describe(ctx, other))
	}
	tested := map[string]bool{}
	for _, t := range s.tests {
		tested[t.Commit] = true
	}
	result.Tested = len(tested)
	saved := b.subject.Saved
	if saved.ID == "" || len(result.Others) > 0 {
		return result, ctx.Err()
	}
	history := saved.History()
	if b.Fix {
		history.Fix = &result.Commit
	} else {
		history.Cause = &result.Commit
	}
	return result, cmp.Or(ctx.Err(), saved.WriteJSON(crash.HistoryFile, history))
}

func (b *bisection) describe(ctx context.Context, hash string) crash.Commit {
	// It has no release until a tag has it.
	name, _ := git.Line(ctx, b.Tree, "describe", "--contains", "--match=v[0-9]*", hash)
	release, _, _ := strings.Cut(strings.ReplaceAll(name, "^", "~"), "~")
	return crash.Commit{Hash: hash, Subject: b.subjectOf(ctx, hash), Release: release}
}
