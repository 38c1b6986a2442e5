package campaign

import (
	"errors"
	"syscall"
	"time"

	"longtail/internal/aim"
	"longtail/internal/exec/native"
	"longtail/internal/fuzz/stats"
	"longtail/internal/repro"
	"longtail/internal/version"
	"longtail/internal/vm/qemu"
)

// Summary is the state of a run. Counts include a workdir's earlier runs; rates and shares do not.
type Summary struct {
	stats.Run
	// Version is that of the longtail which has made the run.
	Version string `json:"version"`
	// End is nil while it fuzzes.
	End *End `json:"end,omitempty"`

	ExecsPerSecond float64 `json:"execs_per_second"`
	Seconds        float64 `json:"seconds"`
	RunSeconds     float64 `json:"run_seconds"`
	// Crashes counts distinct titles. Unsaved gives the showings of those that the workdir had no room for.
	Crashes int            `json:"crashes"`
	Unsaved map[string]int `json:"unsaved_crashes,omitempty"`
	// Restarts counts the guests that were lost, and Renewals those that this run has replaced on schedule.
	Restarts int `json:"restarts"`
	Renewals int `json:"renewals"`
	// Survived counts the known warnings that have cost this run no guest.
	Survived int `json:"warnings_survived"`
	// RaceSeconds is this run's time in guests with two CPUs.
	RaceSeconds float64 `json:"race_seconds"`
	VMs         int     `json:"vms"`
	VMsUp       int     `json:"-"`
	Procs       int     `json:"procs"`
	// TimeoutsUnsaved counts the timeouts that came after the workdir held its limit of kinds.
	TimeoutsUnsaved int64 `json:"timeouts_unsaved"`
	// Paused is set while the disk is full.
	Paused bool `json:"paused"`

	// Reproduced and ReproSeconds are this run's; Reproducing lists the searches in progress.
	Reproduced   int              `json:"reproduced"`
	ReproSeconds float64          `json:"repro_seconds"`
	Reproducing  []repro.Progress `json:"reproducing"`

	Accel qemu.Accel `json:"accel,omitzero"`
	// Feedback is "coverage", "errno" or "off".
	Feedback      string            `json:"feedback"`
	Seed          uint64            `json:"seed"`
	DisabledCalls map[string]string `json:"disabled_calls"`

	// Focus has the goals of a run that is aimed at some code.
	Focus []aim.Status `json:"focus,omitempty"`

	// Seeds counts this run's seeds by their verdicts.
	Seeds map[string]int64 `json:"seeds"`

	// Executor is "native" or "syz". Only the native one tells its GuestTime.
	Executor  string        `json:"executor"`
	GuestTime native.Shares `json:"guest_time"`
	// GuestSeconds is by the keys of Activities, and adds up to RunSeconds for each guest.
	GuestSeconds map[string]float64 `json:"guest_seconds"`
	// HostCores and HostMemoryMiB are longtail's own use, QEMU apart: the mean and the peak.
	HostCores     float64 `json:"host_cores"`
	HostMemoryMiB int64   `json:"host_memory_mib"`
}

const runKey = "run"

type savedRun struct {
	Seconds  float64 `json:"seconds"`
	Restarts int     `json:"restarts"`
	// Disabled gives the reasons of the latest run.
	Disabled map[string]string `json:"disabled"`
	Unsaved  map[string]int    `json:"unsaved_crashes,omitempty"`
}

func (c *Campaign) save() error {
	run := savedRun{
		c.fuzzed().Seconds(), c.earlier.Restarts + int(c.restarts.Load()), c.cfg.Calls.Disabled,
		c.crashes.unsaved.all(),
	}
	return errors.Join(c.store.Save(runKey, run), c.saveStatus(c.Status()))
}

func (p *progress) elapsed() time.Duration {
	if p == nil {
		return 0
	}
	if ended := p.ended.Load(); ended != nil {
		return ended.Time.Sub(p.began)
	}
	return time.Since(p.began)
}

// fuzzed returns how long the workdir has been fuzzed in all.
func (c *Campaign) fuzzed() time.Duration {
	return time.Duration(c.earlier.Seconds*float64(time.Second)) + c.started.Load().elapsed()
}

// Summary returns the state of the run, or nil before fuzzing has begun. It is safe to call at any time.
func (c *Campaign) Summary() *Summary {
	run := c.started.Load()
	if run == nil {
		return nil
	}
	elapsed := run.elapsed()
	s := &Summary{
		Version: version.String(), End: run.ended.Load(),
		Run: run.fuzzer.Stats(), Seconds: c.fuzzed().Seconds(), RunSeconds: elapsed.Seconds(),
		Crashes: int(c.crashes.stored.Load()), Restarts: c.earlier.Restarts + int(c.restarts.Load()),
		VMs: c.cfg.VMs, VMsUp: int(c.up.Load()), Procs: c.cfg.Guest.Procs, Accel: run.guests.Accel,
		Paused:   c.room.Paused(),
		Feedback: "coverage", Seed: c.cfg.Seed, DisabledCalls: c.cfg.Calls.Disabled,
		GuestTime: run.guests.Usage.Shares(),
	}
	c.repros.fill(s)
	s.GuestSeconds = guestSeconds(c.guests, elapsed, s.GuestTime)
	s.TimeoutsUnsaved = c.timeouts.Unsaved()
	s.Unsaved = c.crashes.unsaved.all()
	s.Renewals = int(c.renewals.Load())
	s.Survived = int(c.survived.Load())
	s.RaceSeconds = c.races.seconds()
	s.Crashes += len(s.Unsaved)
	s.Seeds = run.seeds.Counts()
	if run.aim != nil {
		s.Focus = run.aim.Status()
	}
	s.ExecsPerSecond = float64(s.RunExecs) / max(s.RunSeconds, 0.001)
	s.Executor = "native"
	if c.cfg.Guest.Stock != nil {
		s.Executor = "syz"
	}
	if c.cfg.Blind {
		s.Feedback = "off"
	} else if !run.features.Coverage {
		s.Feedback = "errno"
	}
	usage := hostUsage()
	s.HostCores = (cpuTime(usage) - run.cpuBefore).Seconds() / max(s.RunSeconds, 0.001)
	s.HostMemoryMiB = usage.Maxrss >> 10
	return s
}

func hostUsage() (usage syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage
}

func cpuTime(usage syscall.Rusage) time.Duration {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
