package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/fleet"
	"longtail/internal/hub"
)

func init() { register("fleet", fleetJoinCommand) }

func fleetJoinCommand(a *app) *cobra.Command {
	var f fuzzFlags
	cmd := &cobra.Command{
		Use:     "join SERVER...",
		Short:   "Fuzz as one machine of a fleet",
		Example: "  longtail fleet join 127.0.0.1\n  longtail fleet join one.example two.example three.example --key fleet.key --kernel bzImage",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.fleet.servers = splitCommas(args)
			if len(f.fleet.servers) == 0 {
				return diag.Usagef("name a server, such as 127.0.0.1")
			}
			return a.runFuzzCommand(cmd, &f)
		},
	}
	f.addAllFlags(cmd.Flags())
	f.fleet.addFlags(cmd.Flags(), "")
	return cmd
}

func splitCommas(args []string) []string {
	return patterns(strings.Split(strings.Join(args, ","), ","))
}

// joinFleet adds a run's fleet and hub, if it has them.
func (a *app) joinFleet(f *fuzzFlags) (leave func(), err error) {
	if f.hub.Client != "" {
		f.Helpers = append(f.Helpers, func(ctx context.Context, run *campaign.Campaign) error {
			return hub.Sync(ctx, f.hub, run, a.log)
		})
	}
	if len(patterns(f.fleet.servers)) == 0 {
		return func() {}, nil
	}
	name, err := f.fleet.nameFor(f.workdir)
	if err != nil {
		return nil, err
	}
	access, err := f.fleet.access()
	if err != nil {
		return nil, err
	}
	link, err := fleet.Connect(access, name, a.log)
	if err != nil {
		return nil, err
	}
	a.log.Info("joining the fleet", "name", name)
	member := link.Join(name)
	f.InFleet = true
	f.seeding.claim = member.Claim
	f.Helpers = append(f.Helpers, member.Run)
	return link.Close, nil
}
