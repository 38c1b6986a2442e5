package broker

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"time"

	"longtail/internal/diag"
	"longtail/internal/disk"
)

// keyName stands in for every server's host name: what is checked is who holds the key, not where they are.
const keyName = "longtail-fleet"

// MaxKeySize is many times that of a key file.
const MaxKeySize = 64 << 10

// WriteKey makes a fleet's secret: one certificate with its private key, which both ends of every connection must show.
func WriteKey(path string) error {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: keyName}, DNSNames: []string{keyName},
		// A wrong clock must not lock a machine out. RFC 5280 gives this date for "never".
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	err = errors.Join(err, certificateErr)
	if err != nil {
		return err
	}
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return disk.WriteSecret(path, text)
}

// ParseKey returns the TLS settings of a key, for a server or a client. Name is for messages.
func ParseKey(name, text string) (*tls.Config, error) {
	data := []byte(indent.ReplaceAllString(diag.Normalize(text), ""))
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf(
			"%s is no fleet key (%w); copy the whole file that 'longtail fleet key' or 'longtail fleet serve' made",
			name, err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, ServerName: keyName,
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// A key that has been pasted often has spaces before its lines, which PEM does not allow.
var indent = regexp.MustCompile(`(?m)^[ \t]+`)
