package fleet

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"longtail/internal/corpus"
	"longtail/internal/fleet/broker"
	"longtail/internal/fuzz"
)

func newKey(t *testing.T) (*tls.Config, string) {
	path := filepath.Join(t.TempDir(), "key")
	must(t, broker.WriteKey(path))
	text, _ := os.ReadFile(path)
	key, err := broker.ParseKey(path, string(text))
	must(t, err)
	return key, string(text)
}

func TestOnlyTheKeyLetsAMachineIn(t *testing.T) {
	key, text := newKey(t)
	other, _ := newKey(t)
	access := at(startBroker(t, t.TempDir(), ":0", key))
	// These two would trust the server, so it is the server that turns them away.
	for _, certificates := range [][]tls.Certificate{nil, other.Certificates} {
		trusting := &tls.Config{RootCAs: key.RootCAs, ServerName: key.ServerName, Certificates: certificates}
		if conn, err := nats.Connect(access.Servers[0], nats.Secure(trusting)); err == nil {
			conn.Close()
			t.Error("let in with", len(certificates), "certificates")
		}
	}
	for _, access.Key = range []*tls.Config{nil, other} {
		if _, err := Connect(access, "x", quiet); err == nil || !strings.Contains(err.Error(), "the fleet's key") {
			t.Error(err)
		}
	}
	var err error
	access.Key, err = broker.ParseKey("pasted", "\ufeff# ours\r\n\r\n  "+strings.ReplaceAll(text, "\n", " \r\n  "))
	must(t, err)
	must(t, connect(t, access).Prepare(t.Context(), 0))
	if _, err := broker.ParseKey("half", text[:len(text)/2]); err == nil ||
		!strings.Contains(err.Error(), "half is no fleet key") {
		t.Error(err)
	}
}

func TestNothingLeavesLoopbackUnguarded(t *testing.T) {
	for address, want := range map[string]string{
		"192.0.2.1": "takes credentials", "nats://a:secret@localhost": "no password", "http://localhost": "host:4222",
	} {
		if err := (Access{Servers: []string{"localhost", address}}).Check(); err == nil ||
			!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Error(address, err)
		}
	}
	_, options, err := Access{Servers: []string{"192.0.2.1"}, Token: "t"}.options()
	var set nats.Options
	for _, option := range options {
		must(t, option(&set))
	}
	if err != nil || !set.Secure {
		t.Error("a token would go out in the clear", err)
	}
	if _, err := broker.Start(t.Context(), broker.Config{Listen: "0.0.0.0:0"}); err == nil {
		t.Error("a server with no key listens off loopback")
	}
}

// startExisting starts a server as its owner might have set it up.
func startExisting(t *testing.T, options *server.Options) Access {
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", -1, true,
		t.TempDir(), true
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup((&broker.Broker{Server: s}).Close)
	await(t, "the server", func() bool { return s.ReadyForConnections(time.Second) })
	return Access{Servers: []string{s.Addr().String()}}
}

func TestAnExistingServerWithAToken(t *testing.T) {
	access := startExisting(t, &server.Options{Authorization: "secret"})
	if _, err := Connect(access, "x", quiet); err == nil || !strings.Contains(err.Error(), "Authorization Violation") {
		t.Error(err)
	}
	access.Token = "secret"
	link := connect(t, access)
	if _, err := link.identify(t.Context()); err == nil || !strings.Contains(err.Error(), "longtail fleet serve") {
		t.Error(err)
	}
	startMirror(t, access)
	await(t, "the streams", func() bool { id, _ := link.identify(t.Context()); return id != "" })
}

func TestAnExistingServerWithCredsAndItsOwnAuthority(t *testing.T) {
	newPair := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, _ := nkeys.CreatePair(kind)
		public, _ := pair.PublicKey()
		return pair, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		must(t, err)
		return token
	}
	operator, operatorID := newPair(nkeys.PrefixByteOperator)
	_, systemID := newPair(nkeys.PrefixByteAccount)
	account, accountID := newPair(nkeys.PrefixByteAccount)
	user, userID := newPair(nkeys.PrefixByteUser)
	claims, accounts := jwt.NewAccountClaims(accountID), &server.MemAccResolver{}
	claims.Limits.DiskStorage = jwt.NoLimit
	must(t, accounts.Store(accountID, sign(claims, operator)))
	must(t, accounts.Store(systemID, sign(jwt.NewAccountClaims(systemID), operator)))
	seed, _ := user.Seed()
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	must(t, err)

	// This is only for its certificate, which names 127.0.0.1.
	https := httptest.NewTLSServer(nil)
	https.Close()
	access := startExisting(t, &server.Options{
		TrustedKeys: []string{operatorID}, AccountResolver: accounts, SystemAccount: systemID,
		TLSConfig: &tls.Config{Certificates: https.TLS.Certificates}, TLSTimeout: 30,
	})
	access.Creds, access.CA = filepath.Join(t.TempDir(), "creds"), filepath.Join(t.TempDir(), "ca")
	must(t, os.WriteFile(access.Creds, []byte("\ufeff"+strings.ReplaceAll(string(creds), "\n", "\r\n")), 0o600))
	must(t, os.WriteFile(access.CA,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw}), 0o600))
	for want, lacking := range map[string]Access{
		"unknown authority":       {Servers: access.Servers, Creds: access.Creds},
		"Authorization Violation": {Servers: access.Servers, CA: access.CA},
	} {
		if _, err := Connect(lacking, "x", quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Error(want, err)
		}
	}
	mirror, _ := startMirror(t, access)
	link, found := connect(t, access), corpus.Record{Text: "getpid()", Signals: []corpus.Signal{{Edges: []uint32{1}}}}
	await(t, "the streams", func() bool { id, _ := link.identify(t.Context()); return id != "" })
	must(t, link.publish(t.Context(), "", fuzz.Shared{Finding: corpus.Finding{Kernel: "k", Record: found}}))
	await(t, "the program", func() bool { count, _ := mirror.Store().Count(); return count == 1 })
}
