package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/rpc"
	"slices"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/fuzz"
)

// Config has the hub's keys of a syz-manager config.
type Config struct {
	Address, Client, Key, Name, Domain string
	Interval                           time.Duration
}

// saved is what a workdir remembers of a hub.
type saved struct {
	// Known is set once the hub has been asked for its whole corpus.
	Known bool `json:"known"`
	// Waiting holds the last programs that it sent until they are triaged, as it never sends them again.
	Waiting []string `json:"waiting"`
	// Repros has the IDs of the crashes whose reproducers it has been given.
	Repros []string `json:"repros"`
}

type session struct {
	Config
	run *campaign.Campaign
	log *slog.Logger
	saved
	// connected is when the hub last got the whole corpus, and sent is the last finding in it or added since.
	connected time.Time
	sent      int64
}

// As in syz-manager, the corpus is sent anew this often, up to this size. That is how the hub learns of pruned
// programs.
const renewal, maxCorpus = 30 * time.Hour, 100_000

// Sync trades with a hub until ctx ends. It fails only if the hub turns this client away at the start.
func Sync(ctx context.Context, cfg Config, run *campaign.Campaign, log *slog.Logger) error {
	s := &session{Config: cfg, run: run, log: log}
	if err := run.Store().Load(s.key(), &s.saved); err != nil {
		return err
	}
	for first, failing := true, false; ; first = false {
		err := s.trade(ctx)
		if _, refused := errors.AsType[rpc.ServerError](err); refused && first && s.connected.IsZero() {
			return fmt.Errorf(
				"the hub at %s refuses this machine: %w; check hub_client and hub_key, and that name starts with hub_client", cfg.Address, err)
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("the hub cannot be synced with; fuzzing goes on, and catches up later",
				"address", cfg.Address, "error", err)
		}
		// A hub that has restarted knows no one.
		failing = err != nil
		if failing {
			s.connected = time.Time{}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(cfg.Interval):
		}
	}
}

func (s *session) key() string { return "hub/" + s.Address + "/" + s.Name }

func (s *session) save() error { return s.run.Store().Save(s.key(), s.saved) }

// news returns up to limit programs that have been kept since a finding, and the last of their findings.
func (s *session) news(after int64, limit int) (programs [][]byte, last int64, err error) {
	found, err := s.run.Store().Findings(after, limit)
	for _, each := range found {
		programs = append(programs, []byte(each.Text))
		after = each.ID
	}
	return programs, after, err
}

func (s *session) connect(ctx context.Context) (err error) {
	args := connectArgs{
		Client: s.Client, Key: s.Key, Manager: s.Name, Domain: "linux/" + s.Domain, Fresh: !s.Known,
		Calls: s.run.Calls().Names(),
	}
	args.Corpus, s.sent, err = s.news(0, maxCorpus)
	if err == nil {
		err = call(ctx, s.Address, "Connect", args, new(int))
	}
	if err != nil {
		return err
	}
	s.log.Info("connected to the hub", "address", s.Address, "programs", len(args.Corpus))
	s.Known = true
	s.connected = time.Now()
	return s.save()
}

func (s *session) trade(ctx context.Context) error {
	if time.Since(s.connected) > renewal {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	sent, received, kept := 0, 0, 0
	for more := true; more || len(s.Waiting) > 0; {
		gained, err := s.triageWaiting()
		kept += gained
		if err != nil {
			return err
		}
		if !more {
			break
		}
		args, reply, err := s.exchange(ctx)
		if err != nil {
			return err
		}
		sent += len(args.Add)
		received += len(s.Waiting)
		more = reply.More > 0 && len(s.Waiting) > 0 || len(args.Add) == maxAdded
	}
	if sent+received > 0 {
		s.log.Info("synced with the hub", "sent", sent, "received", received, "kept", kept)
	}
	return nil
}

const maxAdded = 1000

// exchange makes one request, and saves what it brings as Waiting.
func (s *session) exchange(ctx context.Context) (args syncArgs, reply syncReply, err error) {
	args = syncArgs{Client: s.Client, Key: s.Key, Manager: s.Name, NeedRepros: true}
	var last int64
	crashes, listErr := s.run.Crashes().List()
	crashes = slices.DeleteFunc(crashes, func(c crash.Crash) bool {
		return !c.Reproduced || slices.Contains(s.Repros, c.ID)
	})
	for _, c := range crashes {
		args.Repros = append(args.Repros, []byte(c.Read(crash.ReproFile)))
	}
	args.Add, last, err = s.news(s.sent, maxAdded)
	err = errors.Join(err, listErr)
	if err == nil {
		err = call(ctx, s.Address, "Sync", args, &reply)
	}
	if err != nil {
		return args, reply, err
	}
	for _, c := range crashes {
		s.Repros = append(s.Repros, c.ID)
	}
	for _, input := range reply.Inputs {
		s.Waiting = append(s.Waiting, string(input.Prog))
	}
	// If a reproducer crashes this kernel too, that is saved and reproduced as any crash is.
	for _, text := range reply.Repros {
		s.Waiting = append(s.Waiting, string(text))
	}
	s.sent = last
	return args, reply, s.save()
}

func (s *session) triageWaiting() (kept int, err error) {
	if len(s.Waiting) == 0 {
		return 0, nil
	}
	var programs []fuzz.Shared
	for _, text := range s.Waiting {
		programs = append(programs, fuzz.Shared{Finding: corpus.Finding{Record: corpus.Record{Text: text}}})
	}
	kept, err = s.run.Seeds().Receive(programs)
	if err != nil {
		return kept, err
	}
	s.Waiting = nil
	return kept, s.save()
}
