package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/module"
)

// fuzzDriver gives a kernel of longtail's the options that the driver turns out to need.
func (a *app) fuzzDriver(
	ctx context.Context, f *fuzzFlags, run *campaign.Campaign, driver module.Options,
) (*module.Report, error) {
	for {
		report, err := module.Fuzz(ctx, run, f.Config, driver)
		missing, ok := errors.AsType[*kernel.MissingSymbols](err)
		if !ok || f.isOwnKernel {
			return report, err
		}
		isTried := func(option string) bool { return slices.Contains(f.aim.build.Enable, option) }
		more := slices.DeleteFunc(slices.Clone(missing.Options), isTried)
		if len(more) == 0 {
			return report, err
		}
		a.log.Info("building a kernel with the options that the driver needs", "options", strings.Join(more, " "))
		f.aim.build.Enable = append(f.aim.build.Enable, more...)
		f.guest.Kernel = ""
		if err := a.completeConfig(ctx, f); err != nil {
			return nil, err
		}
	}
}

func printDriver(w io.Writer, r *module.Report) {
	fmt.Fprintf(w, "\n%d of the driver's %d lines were reached (%d%%), with %d calls of its own, %d of them ioctls.\n",
		r.Lines.Reached, r.Lines.Total, r.Lines.Percent(), r.Calls, r.Ioctls)
	if len(r.NeverWorked) > 0 {
		fmt.Fprintln(w, "These never worked. Their descriptions are in the workdir, and may be edited:")
	}
	for _, name := range slices.Sorted(maps.Keys(r.NeverWorked)) {
		fmt.Fprintf(w, "  %s: %s\n", name, diag.Printable(r.NeverWorked[name]))
	}
}
