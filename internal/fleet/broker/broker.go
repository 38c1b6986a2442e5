// Package broker runs a fleet's embedded NATS server, and makes the key that guards it.
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"longtail/internal/disk"
)

// Config describes one server. Addresses are host:port, and no host means loopback.
type Config struct {
	// Name tells the servers of a cluster apart, and must stay the same.
	Name, Dir, Listen string
	// Cluster is where this server listens for its Peers.
	Cluster string
	Peers   []string
	// TLS is from ParseKey. Only a server that never leaves loopback can do without.
	TLS *tls.Config
	Log *slog.Logger
}

// IsLoopback reports whether a host is this machine, whatever DNS says.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func split(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	number, numberErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || numberErr != nil {
		return "", 0, fmt.Errorf("%q is no address; it must look like 10.0.0.1:4222", address)
	}
	return cmp.Or(host, "127.0.0.1"), cmp.Or(int(number), server.RANDOM_PORT), nil
}

// NeedsKey reports whether any of the addresses is off loopback.
func (c Config) NeedsKey() (needs bool, err error) {
	if (c.Cluster == "") != (len(c.Peers) == 0) {
		return false, errors.New(
			"a cluster needs both --cluster, where this server listens for the others, and --peers, where they do")
	}
	for _, address := range slices.Concat(c.Peers, []string{c.Listen, cmp.Or(c.Cluster, c.Listen)}) {
		host, _, err := split(address)
		if err != nil {
			return false, err
		}
		needs = needs || !IsLoopback(host)
	}
	return needs, nil
}

const (
	// A handshake between machines whose cores are all fuzzing can take a while.
	handshakeSeconds = 10
	// Without a figure, NATS fixes its limit by the space that is free at its start.
	maxStore = 1 << 50
)

func (c Config) options() (*server.Options, error) {
	if needs, err := c.NeedsKey(); err != nil || needs && c.TLS == nil {
		return nil, cmp.Or(err, errors.New("a server off loopback needs a key"))
	}
	o := &server.Options{
		ServerName: c.Name, NoSigs: true, JetStream: true, StoreDir: c.Dir, SyncAlways: true,
		JetStreamMaxStore: maxStore,
		TLSConfig:         c.TLS.Clone(), TLSVerify: c.TLS != nil, TLSTimeout: handshakeSeconds,
		PingInterval: 10 * time.Second,
	}
	o.Host, o.Port, _ = split(c.Listen)
	if c.Cluster == "" {
		return o, nil
	}
	o.Cluster = server.ClusterOpts{Name: "longtail", TLSConfig: c.TLS.Clone(), TLSTimeout: handshakeSeconds}
	o.Cluster.Host, o.Cluster.Port, _ = split(c.Cluster)
	for _, peer := range c.Peers {
		host, port, _ := split(peer)
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats", Host: net.JoinHostPort(host, strconv.Itoa(port))})
	}
	return o, nil
}

// Broker is a running server.
type Broker struct{ *server.Server }

// Start returns once the server takes connections.
func Start(ctx context.Context, c Config) (*Broker, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	if err := disk.MkdirAll(c.Dir); err != nil {
		return nil, err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s.SetLogger(logger{c.Log, fail}, false, false)
	b := &Broker{s}
	for s.Start(); !s.ReadyForConnections(100 * time.Millisecond); {
		if ctx.Err() != nil {
			b.Close()
			return nil, fmt.Errorf("starting the NATS server: %w", context.Cause(ctx))
		}
	}
	return b, nil
}

// Close stops the server.
func (b *Broker) Close() {
	b.Shutdown()
	b.WaitForShutdown()
}

// logger shows NATS's chatter only when debugging. It reports each attempt to reach a dead peer as an error.
type logger struct {
	log  *slog.Logger
	fail context.CancelCauseFunc
}

func (l logger) Fatalf(format string, v ...any) { l.fail(fmt.Errorf(format, v...)) }
func (l logger) Errorf(format string, v ...any) { l.Noticef(format, v...) }
func (l logger) Warnf(format string, v ...any)  { l.Noticef(format, v...) }
func (l logger) Noticef(format string, v ...any) {
	l.log.Debug("nats", "says", fmt.Sprintf(format, v...))
}
func (logger) Debugf(string, ...any) {}
func (logger) Tracef(string, ...any) {}
