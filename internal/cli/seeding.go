package cli

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/seed/llm"
	"longtail/internal/web"
)

// seedingFlags holds the flags by which a run gets programs that it did not make by chance.
type seedingFlags struct {
	mode, http string
	llm        llmFlags
	perHour    int
	// claim, if set, says whether a call is this machine's to ask the model about.
	claim func(ctx context.Context, call string) bool
}

func (s *seedingFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.mode, "seeding", "plan",
		"how to work at calls that never succeed: off, plan, or llm for a model as well")
	flags.StringVar(&s.http, "http", "127.0.0.1:0",
		"`address` of the dashboard and the HTTP API, or off; port 0 picks a free one")
	flags.IntVar(&s.perHour, "llm-rate", 100, "the most requests to the model in an hour")
	s.llm.addFlags(flags)
}

func (s *seedingFlags) check() error {
	switch {
	case !slices.Contains([]string{"", "off", "plan", "llm"}, s.mode):
		return diag.Usagef("--seeding must be off, plan or llm")
	case s.mode == "llm" && s.llm.URL == "":
		return diag.Usagef("--seeding llm needs --llm-url, such as http://127.0.0.1:8080/v1")
	case s.mode != "llm" && s.llm.URL != "":
		return diag.Usagef("--llm-url has no effect without --seeding llm")
	case s.mode == "llm" && s.perHour < 1:
		return diag.Usagef("--llm-rate must be at least 1")
	}
	return s.llm.check()
}

type llmFlags struct {
	llm.Config
}

func (l *llmFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.URL, "llm-url", "",
		"base `URL` of an OpenAI-compatible API; its key, if it has one, is read from "+keyVariable)
	flags.StringVar(&l.Model, "llm-model", "", "the `model` to ask for")
	flags.Int64Var(&l.TokenCap, "llm-tokens", 1_000_000, "stop asking once this many tokens are spent")
	flags.DurationVar(&l.Timeout, "llm-timeout", 2*time.Minute, "how long one request may take")
	flags.BoolVar(&l.Grammar, "llm-grammar", true, "hold the model to a grammar of programs, where the server can")
	flags.IntVar(&l.Examples, "llm-examples", 3, "corpus programs to show the model")
}

const keyVariable = "LONGTAIL_LLM_KEY"

func (l *llmFlags) check() error {
	if l.URL == "" {
		return nil
	}
	if parsed, err := url.Parse(l.URL); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" ||
		parsed.Host == "" || parsed.User != nil {
		return diag.Usagef("--llm-url must look like http://127.0.0.1:8080/v1; a key goes in %s", keyVariable)
	}
	if l.TokenCap < 1 || l.Timeout <= 0 || l.Examples < 0 {
		return diag.Usagef("--llm-tokens and --llm-timeout must be above 0, and --llm-examples cannot be negative")
	}
	return nil
}

// connect returns a client that records its requests in a workdir.
func (l llmFlags) connect(workdir string, interval time.Duration) *llm.Client {
	l.Key = os.Getenv(keyVariable)
	l.Interval = interval
	l.Record = filepath.Join(workdir, "llm.jsonl")
	return llm.New(l.Config)
}

// startSeeding adds the planner and the model to a run, and starts its API.
func (a *app) startSeeding(f *fuzzFlags, run *campaign.Campaign) (stop func(), err error) {
	s := f.seeding
	f.PlanAll = s.mode == "plan" || s.mode == "llm"
	if s.mode == "llm" {
		client := s.llm.connect(f.workdir, time.Hour/time.Duration(s.perHour))
		f.Helpers = append(f.Helpers, func(ctx context.Context, run *campaign.Campaign) error {
			run.SeedFromModel(ctx, client, s.claim)
			return nil
		})
	}
	if cmp.Or(s.http, "off") == "off" {
		return func() {}, nil
	}
	view, err := run.View()
	if err != nil {
		return nil, err
	}
	server, err := web.Listen(s.http, os.Getenv(web.TokenVariable), view)
	if err != nil {
		return nil, err
	}
	a.log.Info("serving", "url", server.URL)
	return server.Close, nil
}
