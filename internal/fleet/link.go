// Package fleet shares programs, crashes and work among machines, through NATS JetStream.
// Each machine's workdir is its outbox, so one that is cut off loses nothing.
package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/fleet/broker"
)

// TokenVariable names the environment variable that holds the token of an existing NATS cluster.
const TokenVariable = "LONGTAIL_FLEET_TOKEN"

// Access says how to reach a fleet.
type Access struct {
	// Servers holds URLs, or just hosts.
	Servers []string
	// Key is from broker.ParseKey, for the servers of 'fleet serve'.
	Key *tls.Config
	// Creds and CA are files. They and Token are for an existing cluster.
	Creds, CA, Token string
	// Embedded, if set, takes the place of all the rest.
	Embedded *broker.Broker
}

// Check refuses to send anything off loopback without credentials.
func (a Access) Check() error {
	_, _, err := a.options()
	return err
}

func (a Access) options() (urls string, options []nats.Option, err error) {
	if a.Embedded != nil {
		return "", []nats.Option{nats.InProcessServer(a.Embedded)}, nil
	}
	secure := a.Key != nil || a.CA != ""
	for _, server := range a.Servers {
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "nats" && u.Scheme != "tls" {
			return "", nil, fmt.Errorf(
				"a fleet's server must look like host:4222, with no password in it; a token goes in %s", TokenVariable)
		}
		isNear := broker.IsLoopback(u.Hostname())
		if !isNear && a.Key == nil && a.Creds == "" && a.Token == "" {
			return "", nil, fmt.Errorf(
				"%s is off loopback, so it takes credentials: the fleet's key, or for a NATS cluster of your own a creds file or %s", u.Host, TokenVariable)
		}
		secure, urls = secure || !isNear || u.Scheme == "tls", urls+u.String()+","
	}
	switch {
	case a.Key != nil:
		options = append(options, nats.Secure(a.Key.Clone()))
	case secure:
		options = append(options, nats.Secure(&tls.Config{MinVersion: tls.VersionTLS12}))
	default:
		// A server could name others that are off loopback.
		options = append(options, nats.IgnoreDiscoveredServers())
	}
	if a.CA != "" {
		options = append(options, nats.RootCAs(a.CA))
	}
	if a.Creds != "" {
		options = append(options, nats.UserCredentials(a.Creds))
	}
	return strings.TrimSuffix(urls, ","), append(options, nats.Token(a.Token)), nil
}

// Link is a connection to a fleet, which mends itself. It is safe for concurrent use.
type Link struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	log     *slog.Logger
	buckets sync.Map
}

const requestTimeout = 5 * time.Second

// Connect fails if a server refuses this machine, but not if none answers.
func Connect(access Access, name string, log *slog.Logger) (*Link, error) {
	urls, options, err := access.options()
	if err != nil {
		return nil, err
	}
	options = append(options,
		nats.Name(name), nats.Timeout(requestTimeout), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(3*time.Second),
		// What cannot be sent waits in the workdir, not in memory.
		nats.ReconnectBufSize(-1), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn("cut off from the fleet; fuzzing goes on, and catches up later", "error", err)
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("back in the fleet", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("the fleet's server complains", "error", err)
		}),
	)
	conn, err := nats.Connect(urls, options...)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" ||
		errors.Is(err, nats.ErrNoServers) || os.IsTimeout(err) {
		log.Warn("the fleet does not answer yet; trying on in the background", "servers", urls, "error", err)
		conn, err = nats.Connect(urls, append(options, nats.RetryOnFailedConnect(true))...)
	}
	if err != nil {
		return nil, fmt.Errorf(
			"cannot join the fleet at %s: %w; check that this machine has the fleet's key, or the cluster's credentials and CA", urls, err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	return &Link{conn: conn, js: js, log: log}, err
}

// Close ends the connection.
func (l *Link) Close() { l.conn.Close() }

const retryPause = 2 * time.Second

// repeat does a step again and again, with a pause between, until ctx ends. Every step starts from
// what is stored, so a failure needs no other cure. One that lasts is logged once.
func (l *Link) repeat(ctx context.Context, what string, pause time.Duration, step func(context.Context) error) {
	// Electing a cluster's leader takes a few seconds.
	const failuresToTell = 5
	for failures := 0; ctx.Err() == nil; {
		wait := max(pause, retryPause)
		switch err := step(ctx); {
		case err == nil:
			failures = 0
			wait = pause
		case ctx.Err() == nil && l.conn.IsConnected():
			l.log.Debug(what+" failed", "error", err)
			failures++
			if failures == failuresToTell {
				l.log.Warn(what+" keeps failing; trying on", "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}
