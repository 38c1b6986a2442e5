// Package ssh reaches machines that run already.
package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"longtail/internal/vm"
)

// Login says how to log in to a machine. With no Key, the account must need no password.
type Login struct {
	User, Key string
}

// Remote is a machine that is reached over SSH.
type Remote struct {
	*ssh.Client
}

const (
	// QEMU accepts a connection before its guest listens, and may then never pass it on.
	greetingTimeout = 5 * time.Second
	// Emulated guests take long over the key exchange.
	handshakeTimeout = time.Minute
)

// greeted lifts a connection's deadline once the server has spoken.
type greeted struct{ net.Conn }

func (c greeted) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	return n, cmp.Or(err, c.SetReadDeadline(time.Time{}))
}

// Dial logs in once. Host keys are not checked: a guest makes new ones, and a machine that is
// given over to fuzzing is sent nothing secret.
func (l Login) Dial(ctx context.Context, address string) (*Remote, error) {
	config := &ssh.ClientConfig{
		User: l.User, HostKeyCallback: ssh.InsecureIgnoreHostKey(), Auth: []ssh.AuthMethod{ssh.Password("")},
	}
	// Dropbear offers RSA even when it has no such key, so this follows OpenSSH's order.
	config.HostKeyAlgorithms = append([]string{ssh.KeyAlgoED25519}, ssh.SupportedAlgorithms().HostKeys...)
	if l.Key != "" {
		text, err := os.ReadFile(l.Key)
		if err != nil {
			return nil, vm.Permanent{Err: fmt.Errorf("reading sshkey: %w", err)}
		}
		key, err := ssh.ParsePrivateKey(text)
		if err != nil {
			return nil, vm.Permanent{
				Err: fmt.Errorf("%s: %w; sshkey must be a private key with no passphrase", l.Key, err),
			}
		}
		config.Auth = []ssh.AuthMethod{ssh.PublicKeys(key)}
	}
	ctx, stop := context.WithTimeout(ctx, handshakeTimeout)
	defer stop()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	client, channels, requests, err := ssh.NewClientConn(greeted{conn}, address, config)
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return nil, vm.Permanent{
			Err: fmt.Errorf("%s refuses to log in %s; check sshkey and ssh_user: %w", address, l.User, err),
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no SSH server answers at %s: %w", address, err)
	}
	return &Remote{ssh.NewClient(client, channels, requests)}, nil
}

// Await logs in as soon as a machine, which may be rebooting, allows it.
func (l Login) Await(ctx context.Context, address string, patience time.Duration) (remote *Remote, err error) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	err = vm.Retry(ctx, time.Second, func(ctx context.Context) error {
		remote, err = l.Dial(ctx, address)
		return err
	})
	return remote, err
}

// Quote makes text one word for a shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Run runs a shell command with some input, and returns the end of its output.
func (r *Remote) Run(command string, input []byte) (string, error) {
	session, err := r.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	output := vm.NewConsole(nil)
	session.Stdin = bytes.NewReader(input)
	session.Stdout = output
	session.Stderr = output
	if err := session.Run(command); err != nil {
		return "", fmt.Errorf("%s: %w: %q", command, err, output.Text())
	}
	return output.Text(), nil
}

// checkNotThisMachine fails if the remote machine runs the kernel that longtail itself runs on.
func (r *Remote) checkNotThisMachine() error {
	const bootID = "/proc/sys/kernel/random/boot_id"
	theirs, err := r.Run("cat "+bootID, nil)
	ours, ourErr := os.ReadFile(bootID)
	err = errors.Join(err, ourErr)
	if err == nil && strings.Contains(theirs, strings.TrimSpace(string(ours))) {
		return vm.Permanent{
			Err: fmt.Errorf(
				"%s runs the kernel that longtail runs on, and fuzzing would wreck it; name another machine",
				r.RemoteAddr()),
		}
	}
	return err
}
