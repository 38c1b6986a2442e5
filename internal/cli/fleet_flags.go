package cli

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/pflag"

	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/fleet"
	"longtail/internal/fleet/broker"
)

// fleetFlags holds the flags that say how to reach a fleet.
type fleetFlags struct {
	servers              []string
	key, creds, ca, name string
}

// addFlags adds all but the servers. Outside the fleet's own commands, their names have a prefix.
func (f *fleetFlags) addFlags(flags *pflag.FlagSet, prefix string) {
	flags.StringVar(&f.key, prefix+"key", "", "the fleet's key `file`, needed off loopback")
	flags.StringVar(&f.creds, prefix+"creds", "",
		"a NATS creds `file`, for a cluster of your own; a token is read from "+fleet.TokenVariable)
	flags.StringVar(&f.ca, prefix+"ca", "",
		"the `file` of that cluster's certificate authority (default: the system's)")
	flags.StringVar(&f.name, prefix+"name", "",
		"this machine's `name` in the fleet (default: from its host name and workdir)")
}

func (f *fleetFlags) readKey() (*tls.Config, error) {
	if f.key == "" {
		return nil, nil
	}
	text, err := disk.ReadInput(f.key, broker.MaxKeySize)
	if err != nil {
		return nil, err
	}
	return broker.ParseKey(f.key, text)
}

func (f *fleetFlags) access() (access fleet.Access, err error) {
	access = fleet.Access{Servers: patterns(f.servers), Creds: f.creds, CA: f.ca, Token: os.Getenv(fleet.TokenVariable)}
	access.Key, err = f.readKey()
	if err != nil {
		return access, err
	}
	if err := access.Check(); err != nil {
		return access, diag.UsageError{Err: err}
	}
	return access, nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9-]`)

// nameFor needs nothing stored, so a workdir that is copied to another machine does not pass for the first.
func (f *fleetFlags) nameFor(workdir string) (string, error) {
	if f.name != "" && !fleet.ValidName.MatchString(f.name) {
		return "", diag.Usagef("a machine's name has up to 64 letters, digits, dashes and underscores")
	} else if f.name != "" {
		return f.name, nil
	}
	host, _ := os.Hostname()
	workdir, _ = filepath.Abs(workdir)
	return notInName.ReplaceAllString(host[:min(len(host), 48)], "-") + "-" + corpus.Hash(workdir)[:6], nil
}
