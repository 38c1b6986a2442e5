package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/testenv"
)

const key = "secret-key"

// failingServer answers each request in the next of its ways.
type failingServer struct {
	mu       sync.Mutex
	ways     []http.HandlerFunc
	requests []chatRequest
}

func (s *failingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request chatRequest
	_ = json.NewDecoder(r.Body).Decode(&request)
	s.mu.Lock()
	way := s.ways[min(len(s.requests), len(s.ways)-1)]
	s.requests = append(s.requests, request)
	s.mu.Unlock()
	way(w, r)
}

func answer(text, finish string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(
			w, `{"choices": [{"message": {"content": %q}, "finish_reason": %q}], "usage": {"total_tokens": 2000}}`,
			text, finish)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "0")
		http.Error(w, "no: "+r.Header.Get("Authorization"), code)
	}
}

func write(
	t *testing.T, tokenCap int64, ways ...http.HandlerFunc,
) (written Written, requests []chatRequest, record string, err error) {
	// No manual page is found, whatever this machine has.
	t.Setenv("PATH", "")
	target, failing := testenv.Builtin(t).Target, &failingServer{ways: ways}
	server := httptest.NewServer(failing)
	defer server.Close()
	cfg := Config{
		URL: server.URL, Key: key, TokenCap: tokenCap, Timeout: time.Second, Grammar: true,
		Record: filepath.Join(t.TempDir(), "record"),
	}
	generator, _ := prog.NewGenerator(target, target.Syscalls, nil)
	w := &Writer{
		Client: New(cfg), Target: target, Planner: seed.NewPlanner(seed.NewIndex(target), generator, nil, false),
		Enabled: func(*prog.Syscall) bool { return true },
	}
	written, err = w.Write(t.Context(), Job{Call: target.Syscall("listen")})
	text, _ := os.ReadFile(cfg.Record)
	if strings.Contains(fmt.Sprint(string(text), err), key) {
		t.Errorf("the key is shown: %s %v", text, err)
	}
	return written, failing.requests, string(text), err
}

func TestPassingFailuresAreRiddenOut(t *testing.T) {
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	written, requests, record, err := write(t, 1e6, silence, status(429), status(400), answer("", "stop"),
		answer("Here is a", "length"), answer("listen(r0, 1", "length"))
	if err != nil || len(requests) != 6 || written.Prog == nil || written.Tokens != 6000 ||
		strings.Count(record, "\n") != 4 {
		t.Fatalf("%v, %d requests, %+v\n%s", err, len(requests), written, record)
	}
	if first, last := requests[0], requests[5]; !strings.Contains(first.Messages[1].Content, "listen(fd sock") ||
		first.Grammar == "" ||
		requests[3].Grammar != "" || last.Grammar == "" || !strings.Contains(last.Messages[3].Content, "cut off") {
		t.Errorf("%+v\n%+v", first, last)
	}
}

func TestLastingFailuresEndTheAsking(t *testing.T) {
	if _, requests, record, err := write(t, 1e6, status(401)); !errors.Is(err, ErrFinal) || len(requests) != 1 ||
		!strings.Contains(record, "Bearer [key]") {
		t.Error(err, record)
	}
	if _, requests, _, err := write(t, 3000, answer("no", "stop")); !errors.Is(err, ErrFinal) || len(requests) != 1 ||
		!strings.Contains(err.Error(), "cap of 3000") {
		t.Error(err, len(requests))
	}
	if _, _, _, err := write(t, 1e6, answer(strings.Repeat("a", maxAnswerBytes), "stop")); err == nil ||
		!strings.Contains(err.Error(), "over the limit") {
		t.Error(err)
	}
}
