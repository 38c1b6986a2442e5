// Package web serves a run's HTTP API.
package web

import (
	"cmp"
	"context"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"longtail/internal/campaign"
)

// TokenVariable names the environment variable that holds the API's token.
const TokenVariable = "LONGTAIL_HTTP_TOKEN"

//go:embed openapi.json
var openAPI []byte

// Server is a listening API.
type Server struct {
	URL string

	run    *campaign.Campaign
	token  string
	server http.Server
	// slots bounds the seeds in flight, and so the memory that they hold.
	slots chan struct{}
	work  sync.WaitGroup
}

// Listen serves a run. An address with no host means loopback; any other host needs a token.
func Listen(address, token string, run *campaign.Campaign) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the HTTP address must look like 127.0.0.1:8000 or :8000: %w", err)
	}
	if host = cmp.Or(host, "127.0.0.1"); !isLoopback(host) && token == "" {
		return nil, fmt.Errorf("anyone who can reach %s could run programs in the guests; set %s, or listen on 127.0.0.1", address, TokenVariable)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("serving the API: %w; choose another --http, or off", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String(), run: run, token: token, slots: make(chan struct{}, campaign.SeedsAtOnce)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, json.RawMessage(openAPI)) })
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /syscalls": s.syscalls, "GET /coverprogs": s.coverProgs, "POST /addcandidate": s.addCandidate,
		"GET /api/v1/summary": s.summary, "GET /api/v1/calls/rare": s.rare, "POST /api/v1/seeds": s.seeds,
	} {
		routes.HandleFunc(pattern, s.whileFuzzing(handler))
	}
	s.server = http.Server{Handler: s.guard(http.NewCrossOriginProtection().Handler(routes)), ReadTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // it ends with Close
	return s, nil
}

// Close gives the requests in progress a moment to be answered, and stops the server.
func (s *Server) Close() {
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	if s.server.Shutdown(ctx) != nil {
		s.server.Close()
	}
	s.work.Wait()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// guard asks for the token if there is one. Without it, a page whose own name has been made to
// lead to loopback is told apart by that name.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		switch given := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case s.token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(s.token)) != 1:
			http.Error(w, "send the header 'Authorization: Bearer' with the value of "+TokenVariable, http.StatusUnauthorized)
		case s.token == "" && !isLoopback(host):
			http.Error(w, "without a token, the host must be localhost or a loopback address", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) whileFuzzing(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.run.Fuzzer() == nil {
			unavailable(w, campaign.ErrNotFuzzing)
		} else {
			next(w, r)
		}
	}
}

func unavailable(w http.ResponseWriter, err error) {
	w.Header().Set("Retry-After", "5")
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}

func jsonLines(w http.ResponseWriter) *json.Encoder {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return json.NewEncoder(w)
}

// A client that has gone cannot be told that it has.
func writeJSON(w http.ResponseWriter, value any) { _ = jsonLines(w).Encode(value) }
