package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"longtail/bench/internal/side"
	"longtail/internal/corpus/exchange"
	"longtail/internal/vm"
)

// setting is one way to configure syz-manager.
type setting struct {
	procs, slowdown int
	snapshot        bool
	// http is the address of its pages. If it is set, longtail seeds the manager through them.
	http string
}

const settingFormat = "procs%d-slowdown%d"

func (s setting) String() string {
	if s.snapshot {
		return fmt.Sprint("snapshot-slowdown", s.slowdown)
	}
	return fmt.Sprintf(settingFormat, s.procs, s.slowdown)
}

// manager is a running syz-manager.
type manager struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	tap     *tap
	logPath string
}

func (b *bench) managerConfig(dir string, s setting, calls []string, rpcPort int) map[string]any {
	config := side.Manager{
		Kernel: b.kernel.Image, Checkout: filepath.Join(dir, "checkout"), Workdir: filepath.Join(dir, "syzkaller"),
		Image: b.image, Procs: s.procs, Slowdown: s.slowdown, RPCPort: rpcPort,
	}.Config()
	config["http"] = s.http
	config["snapshot"] = s.snapshot
	config["enable_syscalls"], config["disable_syscalls"] = calls, b.otherVariants(calls)
	return config
}

// startLimit is several times what a start takes on one core.
const startLimit = 6 * time.Minute

// startManager returns once the manager has checked its guest, and begins to fuzz.
func (b *bench) startManager(ctx context.Context, core, dir string, s setting, calls []string) (*manager, error) {
	port, err := vm.FreePort()
	if err != nil {
		return nil, err
	}
	// With only the binaries in its checkout, it finds no seeds.
	checkout, config := filepath.Join(dir, "checkout"), filepath.Join(dir, "manager.cfg")
	binaries, _ := filepath.Abs(filepath.Join(b.syzkaller, "bin"))
	m := &manager{
		cmd:    side.Pinned(ctx, core, filepath.Join(binaries, "syz-manager"), "-config", config),
		exited: make(chan struct{}), logPath: filepath.Join(dir, "log"),
	}
	log, err := os.Create(m.logPath)
	err = errors.Join(err, os.Mkdir(checkout, 0o755), os.Symlink(binaries, filepath.Join(checkout, "bin")),
		side.WriteJSON(config, b.managerConfig(dir, s, calls, port)))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	m.tap, m.cmd.Env, err = openTap(dir, port)
	if err != nil {
		return nil, err
	}
	m.cmd.Stdout = log
	m.cmd.Stderr = log
	if err := m.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = m.cmd.Wait()
		close(m.exited)
	}()
	for deadline := time.Now().Add(startLimit); !strings.Contains(m.log(), side.ManagerReady); {
		select {
		case <-m.exited:
			deadline = time.Time{}
		case <-time.After(100 * time.Millisecond):
		}
		if time.Now().After(deadline) || strings.Count(m.log(), "boot error") > 2 {
			m.stop()
			return nil, fmt.Errorf("syz-manager did not begin to fuzz; see %s", m.logPath)
		}
	}
	return m, nil
}

// stop kills the manager, whose children then die too. It has saved its corpus as it went.
func (m *manager) stop() {
	_ = m.cmd.Process.Kill()
	<-m.exited
	m.tap.Close()
}

func (m *manager) log() string {
	text, _ := os.ReadFile(m.logPath)
	return string(text)
}

func (m *manager) disabledCalls() (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^([\w$]+) *: `).FindAllStringSubmatch(m.log(), -1) {
		names = append(names, match[1])
	}
	return names
}

func (b *bench) runManager(
	ctx context.Context, core, dir string, s setting, duration time.Duration,
) (r run, err error) {
	began := time.Now()
	m, err := b.startManager(ctx, core, dir, s, b.calls)
	if err != nil {
		return r, err
	}
	defer m.stop()
	if !regexp.MustCompile(fmt.Sprintf(`\nsyscalls *: %d/`, len(b.calls))).MatchString(m.log()) {
		return r, fmt.Errorf("syz-manager does not have the %d common calls; see %s", len(b.calls), m.logPath)
	}
	if s.http != "" {
		seeder := side.Pinned(ctx, core, b.longtail, "seed", "attach", "--manager", "http://"+s.http, "--descriptions",
			b.syzkaller, "--duration", duration.String())
		seeder.Stdout = os.Stderr
		if err := seeder.Start(); err != nil {
			return r, err
		}
		defer func() { err = errors.Join(err, seeder.Wait()) }()
	}
	r.StartSeconds = time.Since(began).Seconds()
	programsBefore, callsBefore, cpu, index := m.tap.programs.Load(), m.tap.calls.Load(), cpuUse{}, map[string]int{}
	cpu.sample(m.cmd.Process.Pid)
	err = watch(ctx, duration, func(seconds float64) error {
		cpu.sample(m.cmd.Process.Pid)
		// A record that is being written makes the file look cut short.
		stored, _ := exchange.Read(filepath.Join(dir, "syzkaller", exchange.FormatDB), exchange.FormatDB, nil)
		for i := range r.Programs {
			r.Programs[i].Final = false
		}
		for _, p := range stored {
			if _, known := index[p.Text]; !known {
				index[p.Text] = len(r.Programs)
				r.Programs = append(r.Programs, program{Text: p.Text, Seconds: seconds})
			}
			r.Programs[index[p.Text]].Final = true
		}
		r.Seconds = seconds
		return nil
	})
	r.Execs, r.Calls = float64(m.tap.programs.Load()-programsBefore), float64(m.tap.calls.Load()-callsBefore)
	r.HostShare, r.Crashes = cpu.hostShare(), strings.Count(m.log(), ": crash")
	// Programs reach a snapshot through shared memory, which the tap does not see.
	if total := side.ManagerExecs(m.log()); s.snapshot && total > 0 {
		r.Execs = total - float64(programsBefore)
		r.Calls = 0
	}
	return r, err
}
