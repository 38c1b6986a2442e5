package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"longtail/bench/internal/side"
	"longtail/internal/campaign"
	"longtail/internal/corpus"
	ltexec "longtail/internal/exec"
	"longtail/internal/guests"
)

func (b *bench) longtailCommand(ctx context.Context, core, dir string, more ...string) *exec.Cmd {
	return side.Pinned(ctx, core, append([]string{
		b.longtail, "fuzz", "--json", "--seeding", "off", "--repro-share", "0", "--accel", "tcg", "--vms", "1",
		"--memory", strconv.Itoa(side.MemoryMiB),
		"--kernel", b.kernel.Image, "--descriptions", b.syzkaller, "--workdir", filepath.Join(dir, "longtail"),
	}, more...)...)
}

func (b *bench) longtailRun(name string) side.Job {
	return func(ctx context.Context, core string) error {
		_, err := side.Kept(b.out, name, func(dir string) (run, error) { return b.runLongtail(ctx, core, dir) })
		return err
	}
}

func (b *bench) runLongtail(ctx context.Context, core, dir string) (r run, err error) {
	cmd := b.longtailCommand(ctx, core, dir, "--duration", b.duration.String(), "--disable",
		strings.Join(b.otherVariants(b.calls), ","))
	// One argument holds at most 128 KiB.
	for some := range slices.Chunk(b.calls, 500) {
		cmd.Args = append(cmd.Args, "--enable", strings.Join(some, ","))
	}
	output, began := &bytes.Buffer{}, time.Now()
	cmd.Stdout = output
	log, err := cmd.StderrPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return r, err
	}
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "fuzzing") {
			break
		}
	}
	r.StartSeconds = time.Since(began).Seconds()
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process

	store, err := corpus.OpenExisting(filepath.Join(dir, "longtail"))
	if err != nil {
		return r, err
	}
	defer store.Close()
	cpu := cpuUse{}
	cpu.sample(cmd.Process.Pid)
	err = watch(ctx, b.duration, func(seconds float64) error {
		cpu.sample(cmd.Process.Pid)
		count, err := store.Count()
		r.Programs = append(r.Programs,
			slices.Repeat([]program{{Seconds: seconds, Final: true}}, max(count-len(r.Programs), 0))...)
		return err
	})
	var s campaign.Summary
	err = errors.Join(err, cmd.Wait())
	if err == nil {
		err = json.Unmarshal(output.Bytes(), &s)
	}
	identity, identityErr := guests.KernelIdentity(b.kernel.Image, ltexec.Features{Coverage: true})
	records, recordsErr := store.Records(identity)
	if err := errors.Join(err, identityErr, recordsErr); err != nil {
		return r, err
	}
	if s.CallsEnabled != len(b.calls) {
		return r, fmt.Errorf("longtail fuzzed %d calls, and not the %d that both have", s.CallsEnabled, len(b.calls))
	}
	for i := range r.Programs {
		r.Programs[i].Text = records[i].Text
		r.Programs[i].Signals = records[i].Signals
	}
	r.Seconds, r.Execs, r.Calls, r.Crashes, r.HostShare = s.RunSeconds, float64(s.RunExecs), float64(s.RunCalls),
		s.Restarts, cpu.hostShare()
	return r, nil
}
