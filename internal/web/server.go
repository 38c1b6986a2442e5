// Package web serves a workdir's dashboard, and a run's HTTP API.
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

	"golang.org/x/sync/semaphore"

	"longtail/internal/campaign"
	"longtail/internal/seed/intake"
)

// TokenVariable names the environment variable that holds the API's token.
const TokenVariable = "LONGTAIL_HTTP_TOKEN"

//go:embed openapi.json
var openAPI []byte

// Server is a listening API.
type Server struct {
	URL string

	view *campaign.View
	// run is nil if this process is not fuzzing.
	run    *campaign.Campaign
	token  string
	server http.Server
	// slots bounds the seeds in flight, and so the memory that they hold.
	slots chan struct{}
	work  sync.WaitGroup
	// bodies bounds the requests' bytes. A repair can take far more than its text, so one is made at a time.
	bodies    *semaphore.Weighted
	repairing sync.Mutex
	// closing ends when Close begins.
	closing      context.Context
	beginClosing context.CancelFunc
}

// Listen serves a view, and closes it in the end. An address with no host means loopback; any other host needs a token.
func Listen(address, token string, view *campaign.View) (_ *Server, err error) {
	defer func() {
		if err != nil {
			view.Close()
		}
	}()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the HTTP address must look like 127.0.0.1:8000 or :8000: %w", err)
	}
	host = cmp.Or(host, "127.0.0.1")
	if !isLoopback(host) && token == "" {
		return nil, fmt.Errorf(
			"anyone who can reach %s could read the crashes and run programs in the guests; set %s, or listen on 127.0.0.1", address, TokenVariable)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("serving the API: %w; choose another --http, or off", err)
	}
	s := &Server{
		URL: "http://" + listener.Addr().String(), view: view, run: view.Live, token: token,
		slots: make(chan struct{}, intake.AtOnce),
	}
	s.bodies = semaphore.NewWeighted(maxBodiesBytes)
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	routes := http.NewServeMux()
	routes.HandleFunc("GET /state", s.header)
	routes.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, json.RawMessage(openAPI))
	})
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /syscalls": s.syscalls, "GET /coverprogs": s.coverProgs, "POST /addcandidate": s.inTurn(s.addCandidate),
		"GET /api/v1/calls/rare": s.rare, "POST /api/v1/seeds": s.inTurn(s.seeds),
	} {
		routes.HandleFunc(pattern, s.whileFuzzing(handler))
	}
	routes.Handle("GET /assets/{name}", http.FileServerFS(files))
	routes.Handle("GET /metrics", metricsHandler(view))
	for pattern, handler := range map[string]http.HandlerFunc{
		"/{$}": s.show("overview", s.overview), "/executions": s.show("executions", s.executions),
		"/calls":   s.show("calls", s.calls),
		"/crashes": s.show("crashes", s.crashes), "/crashes/{id}": s.show("crashes", s.crash),
		"/crashes/{id}/{name}": s.crashFile,
		"/corpus":              s.show("corpus", s.corpus), "/corpus/{hash}": s.program,
		"/coverage/{path...}": s.show("coverage", s.coverage),
		"/api/v1/summary":     s.summary, "/api/v1/history": s.history, "/api/v1/coverage": s.listing,
	} {
		routes.HandleFunc("GET "+pattern, handler)
	}
	s.server = http.Server{
		Handler:     s.guard(http.NewCrossOriginProtection().Handler(routes)),
		ReadTimeout: sendingTime, MaxHeaderBytes: maxHeaderBytes,
	}
	go s.server.Serve(listener) //nolint:errcheck // it ends with Close
	return s, nil
}

// Close gives the requests in progress a moment to be answered, and stops the server.
func (s *Server) Close() {
	s.beginClosing()
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	if s.server.Shutdown(ctx) != nil {
		s.server.Close()
	}
	s.work.Wait()
	s.view.Close()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// policy lets a page use only the server's own files, and no other site frame it.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard asks for the token if there is one. Without it, a page whose own name has been made to
// lead to loopback is told apart by that name.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		_, given, isBrowser := r.BasicAuth()
		if !isBrowser {
			given = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case s.token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(s.token)) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="longtail"`)
			http.Error(w, "send the value of "+TokenVariable+
				" as the password, or in the header 'Authorization: Bearer'", http.StatusUnauthorized)
		case s.token == "" && !isLoopback(host):
			http.Error(w, "without a token, the host must be localhost or a loopback address", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) whileFuzzing(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.run == nil || s.run.Fuzzer() == nil {
			unavailable(w, intake.ErrNotFuzzing)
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
	return json.NewEncoder(w)
}

// A client that has gone cannot be told that it has.
func writeJSON(w http.ResponseWriter, value any) { _ = jsonLines(w).Encode(value) }
