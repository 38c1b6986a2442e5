package module

import (
	"context"
	"path/filepath"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate"
)

// describe writes descriptions of a driver into out, and returns those that the run is to use.
func describe(ctx context.Context, built *kernel.Built, dir, out string, cfg campaign.Config) string {
	tree := func() (extract.Tree, error) { return extract.Tree{Source: built.Source, Objects: built.Objects}, nil }
	generated, err := generate.From(ctx, []string{dir},
		generate.Options{Tree: tree, Arch: cfg.Guest.Arch, OnBuiltin: true})
	if err != nil {
		cfg.Log.Warn(
			"no descriptions could be generated, so only the built-in calls can reach the driver; see --descriptions",
			"error", err)
		return ""
	}
	for _, note := range generated.Notes {
		cfg.Log.Warn(diag.Printable(note))
	}
	if generated.Write(out, false) != nil {
		cfg.Log.Warn("the descriptions have been edited, so they are kept; remove them to have new ones", "dir", out)
		return "builtin," + out
	}
	for _, d := range generated.Descriptions {
		cfg.Log.Info("described the driver",
			"calls", d.Calls, "devices", strings.Join(d.Devices, ","), "file", filepath.Join(out, d.Text.Name))
	}
	return "builtin," + out
}
