package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The test binary doubles as longtail, so that tests can signal and kill a real process.
func TestMain(m *testing.M) {
	if os.Getenv("LONGTAIL_TEST_MAIN") != "" {
		os.Exit(Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
}

func longtail(t *testing.T, args ...string) *process {
	if slices.Contains([]string{"fuzz", "run", "repro", "shell", "bisect"}, args[0]) ||
		strings.HasPrefix(args[0], "smoke") {
		args = append([]string{args[0], "--accel", "tcg"}, args[1:]...)
	}
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...), t: t}
	p.Env = append(os.Environ(), "LONGTAIL_TEST_MAIN=1")
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	return p
}

func (p *process) start() *process {
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits waits for an exit status, and for output that holds each of the texts.
func (p *process) exits(status int, texts ...string) *process {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	_ = p.Wait()
	all := p.stdout.String() + p.stderr.String()
	if got := p.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%v: status %d, want %d\n%s", p.Args[1:], got, status, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			p.t.Errorf("%v: no %q in\n%s", p.Args[1:], text, all)
		}
	}
	return p
}

func (p *process) decode(into any) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), into); err != nil {
		p.t.Fatal(err, p.stdout.String())
	}
}

// await polls with a deadline that only a hang can reach.
func (p *process) await(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("still waiting for %s\n%s", what, p.stderr.String())
		}
	}
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	p.await(text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
