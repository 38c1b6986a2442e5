package module

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate"
)

// describe writes descriptions of a driver into out, and returns those that the run is to use.
func describe(
	ctx context.Context, built *kernel.Built, dir, out string, files []generate.File, cfg campaign.Config,
) string {
	tree := func() (extract.Tree, error) { return extract.Tree{Source: built.Source, Objects: built.Objects}, nil }
	generated, err := generate.From(ctx, []string{dir},
		generate.Options{Tree: tree, Arch: cfg.Guest.Arch, OnBuiltin: true, Files: files})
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

// survey returns the files that a driver makes, its devices first.
func survey(ctx context.Context, cfg campaign.Config, driver Driver) (files []generate.File, err error) {
	isDrivers := func(m kernel.Module) bool { return slices.Contains(driver.Objects, m.Path) }
	first := cfg.Guest.Modules[slices.IndexFunc(cfg.Guest.Modules, isDrivers)]
	modes, err := guests.Survey(ctx, cfg.Guest, first.Name, cfg.Log)
	for _, path := range slices.Sorted(maps.Keys(modes)) {
		files = append(files, generate.File{Path: path, Mode: modes[path]})
		cfg.Log.Info("the driver has made", "file", path)
	}
	return files, err
}
