package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/fleet"
	"longtail/internal/fleet/broker"
	"longtail/internal/web"
)

func init() { register("fleet", fleetServeCommand) }

type fleetServer struct {
	*app
	fleetFlags
	view     viewFlags
	broker   broker.Config
	http     string
	replicas int
}

func fleetServeCommand(a *app) *cobra.Command {
	s := &fleetServer{app: a}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a fleet's server and its dashboard until Ctrl-C",
		Example: "  longtail fleet serve\n  longtail fleet serve --listen 0.0.0.0:4222\n" +
			"  longtail fleet serve --listen 0.0.0.0:4222 --cluster 0.0.0.0:6222 --peers two.example:6222,three.example:6222 --key fleet.key\n" +
			"  longtail fleet serve --url nats.example --creds longtail.creds",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	s.view.addFlags(flags)
	s.addFlags(flags, "")
	flags.StringVar(&s.broker.Listen, "listen", "127.0.0.1:4222",
		"the `address` that machines join; 0.0.0.0:4222 lets others reach it")
	flags.StringVar(&s.broker.Cluster, "cluster", "", "the `address` that this server's peers connect to")
	flags.StringSliceVar(&s.broker.Peers, "peers", nil, "the --cluster `addresses` of the other servers")
	flags.StringSliceVar(&s.servers, "url", nil, "use the existing NATS `servers` at these addresses, and start none")
	flags.IntVar(&s.replicas, "replicas", 0,
		"copies to keep of a new fleet's streams (default: 3 in a cluster, else 1)")
	flags.StringVar(&s.http, "http", "127.0.0.1:0", "`address` of the dashboard; port 0 picks a free one")
	for _, name := range []string{"listen", "cluster", "peers"} {
		cmd.MarkFlagsMutuallyExclusive("url", name)
	}
	return cmd
}

func (s *fleetServer) run(ctx context.Context) (err error) {
	workdir := s.view.workdir
	s.broker.Peers = patterns(s.broker.Peers)
	s.broker.Dir = filepath.Join(workdir, "nats")
	s.broker.Log = s.log
	needsKey, err := s.broker.NeedsKey()
	if err != nil {
		return diag.UsageError{Err: err}
	} else if s.replicas < 0 || s.replicas > 5 {
		return diag.Usagef("--replicas must be from 1 to 5")
	} else if needsKey && s.key == "" && s.broker.Cluster != "" {
		return diag.Usagef("the servers of a cluster need the same --key; 'longtail fleet key' makes one")
	}
	s.broker.Name, err = s.nameFor(workdir)
	if err != nil {
		return err
	}
	into, err := campaign.Open(ctx, workdir, s.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, into.Close()) }()
	if needsKey && s.key == "" {
		s.key = filepath.Join(workdir, "fleet.key")
		if !exists(s.key) {
			err = broker.WriteKey(s.key)
		}
	}
	view, viewErr := s.view.open()
	err = errors.Join(err, viewErr)
	if err != nil {
		return err
	}
	dashboard, err := web.Listen(s.http, os.Getenv(web.TokenVariable), view)
	if err != nil {
		return err
	}
	defer dashboard.Close()
	into.Sweep()
	// NATS gives up for good at its first failed write, so it is stopped while the disk is full.
	room, announce := disk.NewRoom(ctx, workdir, s.log), new(sync.Once)
	for err == nil && ctx.Err() == nil {
		err = room.While(func(ctx context.Context) error {
			return s.serve(ctx, into, func(address string) {
				announce.Do(func() { s.announce(address, dashboard.URL) })
			})
		})
	}
	return err
}

func (s *fleetServer) serve(ctx context.Context, into *campaign.Campaign, ready func(address string)) error {
	access, err := s.access()
	if err != nil {
		return err
	}
	if len(access.Servers) == 0 {
		s.broker.TLS = access.Key
		access.Embedded, err = broker.Start(ctx, s.broker)
		if err != nil {
			return err
		}
		defer access.Embedded.Close()
		// A server that comes back must do so on the same port.
		host, _, _ := net.SplitHostPort(s.broker.Listen)
		_, port, _ := net.SplitHostPort(access.Embedded.Addr().String())
		s.broker.Listen = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		access.Servers = []string{s.broker.Listen}
	}
	link, err := fleet.Connect(access, s.broker.Name, s.log)
	if err != nil {
		return err
	}
	defer link.Close()
	return link.Mirror(ctx, into, s.replicas, func() { ready(access.Servers[0]) })
}

func (s *fleetServer) announce(address, dashboard string) {
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
		address = net.JoinHostPort(host, port)
	}
	_ = s.result(map[string]string{"address": address, "url": dashboard, "key": s.key}, func(w io.Writer) {
		fmt.Fprintln(w, "The fleet's dashboard:", dashboard)
		if s.key == "" {
			fmt.Fprintln(w, "To add a machine: longtail fleet join", address)
		} else {
			fmt.Fprintf(w, "To add a machine, copy %s to it, and run: longtail fleet join %s --key %s\n", s.key,
				address, filepath.Base(s.key))
		}
	})
}
