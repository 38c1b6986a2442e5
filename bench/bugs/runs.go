package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"longtail/bench/internal/side"
	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/vm"
)

// run is what one fuzzer did in its time.
type run struct {
	Seconds, Execs float64
	Crashes        []found
}

// found is one of a fuzzer's own titles.
type found struct {
	// Title is the one that syzkaller's parser gives the first log, or "" if it sees no report there.
	Title, OwnTitle string
	Seconds         float64
	// Reproduced and InC say whether it has a reproducer, and one in C that has crashed a new guest.
	Reproduced, InC bool
}

func (b *bench) runBuiltin(ctx context.Context, core, dir, kernel string) (run, error) {
	return b.runLongtail(ctx, core, dir, kernel)
}

func (b *bench) runWithUpstream(ctx context.Context, core, dir, kernel string) (run, error) {
	seeds := filepath.Join(dir, "seeds")
	if err := os.CopyFS(seeds, os.DirFS(filepath.Join(b.syzkaller, "sys/linux/test"))); err != nil {
		return run{}, err
	}
	return b.runLongtail(ctx, core, dir, kernel, "--descriptions", b.syzkaller, "--seeds", seeds)
}

func (b *bench) runLongtail(ctx context.Context, core, dir, kernel string, more ...string) (run, error) {
	workdir := filepath.Join(dir, "workdir")
	cmd := side.Pinned(ctx, core, append([]string{
		b.longtail, "fuzz", "--json", "--accel", "tcg", "--vms", "1", "--memory", strconv.Itoa(side.MemoryMiB),
		"--kernel", kernel, "--duration", b.duration.String(), "--workdir", workdir,
	}, more...)...)
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return run{}, err
	}
	defer log.Close()
	cmd.Stderr = log
	output, err := cmd.Output()
	var summary campaign.Summary
	if err := errors.Join(err, json.Unmarshal(output, &summary),
		os.WriteFile(filepath.Join(dir, "summary.json"), output, 0o644)); err != nil {
		return run{}, fmt.Errorf("%w; see %s", err, log.Name())
	}
	crashes, err := b.judge(ctx, dir, workdir, func(c crash.Crash) float64 { return c.FoundAfter })
	return run{summary.RunSeconds, float64(summary.RunExecs), crashes}, err
}

// These won the trials of bench/peer. With its one guest, reproducing would take nearly all of its time.
const managerProcs, managerSlowdown = 4, 10

// startLimit is several times what a start takes on one core.
const startLimit = 20 * time.Minute

// runManager gives syz-manager its whole checkout, with the test programs, and every call.
func (b *bench) runManager(ctx context.Context, core, dir, kernel string) (run, error) {
	port, err := vm.FreePort()
	if err != nil {
		return run{}, err
	}
	m := side.Manager{
		Kernel: kernel, Checkout: b.syzkaller, Workdir: filepath.Join(dir, "workdir"), Image: b.image,
		Procs: managerProcs, Slowdown: managerSlowdown, RPCPort: port,
	}
	config := filepath.Join(dir, "manager.cfg")
	log, err := os.Create(filepath.Join(dir, "log"))
	if err := errors.Join(err, side.WriteJSON(config, m.Config())); err != nil {
		return run{}, err
	}
	defer log.Close()
	logged := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := side.Pinned(running, core, filepath.Join(b.syzkaller, "bin/syz-manager"), "-config", config)
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return run{}, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	// As for longtail, the time counts from when the machine has been checked.
	var began time.Time
	var checkExecs float64
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); {
		select {
		case err := <-exited:
			return run{}, cmp.Or(ctx.Err(), fmt.Errorf("syz-manager has ended (%w); see %s", err, log.Name()))
		case <-time.After(time.Second):
		}
		// Its first count is of the programs that have checked the machine.
		checkExecs = cmp.Or(checkExecs, side.ManagerExecs(logged()))
		if began.IsZero() && strings.Contains(logged(), side.ManagerReady) {
			began = time.Now()
			deadline = began.Add(b.duration)
		}
	}
	stop()
	<-exited
	if began.IsZero() {
		return run{}, fmt.Errorf("syz-manager did not begin to fuzz; see %s", log.Name())
	}
	crashes, err := b.judge(ctx, dir, m.Workdir, func(c crash.Crash) float64 {
		first, err := os.Stat(c.Path("log0"))
		if err != nil {
			return b.duration.Seconds()
		}
		return max(first.ModTime().Sub(began).Seconds(), 0)
	})
	return run{b.duration.Seconds(), side.ManagerExecs(logged()) - checkExecs, crashes}, err
}

// judge has syzkaller's parser title the first log of each crash in a workdir, which both fuzzers lay out alike.
func (b *bench) judge(
	ctx context.Context, dir, workdir string, when func(crash.Crash) float64,
) (all []found, err error) {
	crashes, err := crash.NewStore(workdir).List()
	if err != nil {
		return nil, err
	}
	if err := stubKernel(ctx, dir); err != nil {
		return nil, err
	}
	for _, c := range crashes {
		title, err := b.title(ctx, dir, c.Path("log0"))
		if err != nil {
			return nil, err
		}
		all = append(all, found{title, c.Title, when(c), c.Reproduced, c.ReproducerFile(crash.ReproCFile) != ""})
	}
	return all, nil
}

// title returns "" for a log in which the parser sees no report. The directory is one of stubKernel's.
func (b *bench) title(ctx context.Context, dir, log string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(b.syzkaller, "bin/syz-symbolize"), "-kernel_obj", dir, log)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	first, _, _ := strings.Cut(string(output), "\n")
	if title, isReport := strings.CutPrefix(first, "TITLE: "); isReport {
		return title, nil
	}
	return "", nil
}

// checkParser finds a parser that does not work before a run's time is spent.
func (b *bench) checkParser(ctx context.Context) error {
	dir := filepath.Join(b.out, "parser")
	if err := errors.Join(os.MkdirAll(dir, 0o755), stubKernel(ctx, dir)); err != nil {
		return err
	}
	_, err := b.title(ctx, dir, os.DevNull)
	return err
}

// stubKernel makes the vmlinux and the script of maintainers that the parser insists on. A title depends on
// neither, and the real ones are slow.
func stubKernel(ctx context.Context, dir string) error {
	compile := exec.CommandContext(ctx, "gcc", "-g", "-xc", "-", "-o", filepath.Join(dir, "vmlinux"))
	compile.Stdin = strings.NewReader("int main(void) {}")
	return errors.Join(compile.Run(), os.MkdirAll(filepath.Join(dir, "scripts"), 0o755),
		os.WriteFile(filepath.Join(dir, "scripts/get_maintainer.pl"), []byte("#!/bin/sh\n"), 0o755))
}
