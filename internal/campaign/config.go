package campaign

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"longtail/internal/aim"
	"longtail/internal/calls"
	"longtail/internal/guests"
	"longtail/internal/prog"
)

// Config describes a run.
type Config struct {
	Guest guests.Config
	// VMs is 0 for as many as fit.
	VMs    int
	Target *prog.Target
	Calls  calls.Selection
	// Duration counts from when fuzzing starts; it and MaxExecs are 0 for no limit.
	Duration time.Duration
	MaxExecs int64
	Seed     uint64
	// Blind turns feedback off: coverage is measured, but every program is a new one.
	Blind bool
	Log   *slog.Logger
	// Watch, if set, is given the way to the run's summary, until the function that it returns is called.
	Watch func(summary func() *Summary) (stop func())

	// Plan lists the calls for the planner to work at, as far as the kernel has them. PlanAll stands for all.
	Plan    []*prog.Syscall
	PlanAll bool
	// Aim, if set, is the code to spend the time on. Likely lists calls that are known to lead there.
	Aim    *aim.Aim
	Likely []*prog.Syscall
	// OwnBlocks leaves earlier runs' coverage out of this one's.
	OwnBlocks bool
	// MaxCrashes ends the run once it has seen so many titles; 0 means never.
	MaxCrashes int
	// SeedDir, if set, is watched for seeds.
	SeedDir string
	// Helpers run beside the fuzzer until their context ends.
	Helpers []Task
	// Task, if set, takes the place of exploring, and the run ends when it returns.
	Task Task
	// CrashDir, if set, is the workdir in which crashes are saved.
	CrashDir string
	// ReproShare is the percentage of the guests, and of their time, that may go to reproducing crashes.
	ReproShare int
	// FinishRepro gives the crashes that lack a reproducer more time, once fuzzing has ended.
	FinishRepro bool
	// InFleet is for a run that shares its finds. A helper chooses the crashes, and calls Campaign.Reproduce.
	InFleet bool
	// RaceShare is the percentage of the time that goes to guests with two CPUs.
	RaceShare int
}

// Task is work that begins with the fuzzing. Its error ends the run.
type Task func(context.Context, *Campaign) error

func (cfg Config) withDefaults() Config {
	cfg.Guest = cfg.Guest.WithDefaults()
	if cfg.Guest.OnHosts() {
		hosts := len(cfg.Guest.Stock.Hosts)
		cfg.VMs = min(cmp.Or(cfg.VMs, hosts), hosts)
	} else if cfg.VMs == 0 {
		cfg.VMs = cfg.Guest.DefaultVMs()
	}
	if cfg.Watch == nil {
		cfg.Watch = func(func() *Summary) func() { return func() {} }
	}
	return cfg
}

// shareOf returns a percentage of all guests' time.
func (cfg *Config) shareOf(elapsed time.Duration, percent int) time.Duration {
	return elapsed / 100 * time.Duration(cfg.VMs*percent)
}
