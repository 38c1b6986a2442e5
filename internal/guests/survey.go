package guests

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strconv"

	"longtail/internal/kernel"
)

var newFile = regexp.MustCompile(`(?m)^longtail: new file ([0-7]{1,8}) (/(?:dev|proc|sys)/[ -~]{1,200})$`)

// Survey boots a guest, and returns the modes of the files that have come with a module, with those after it, and
// with the set-up, by their paths.
func Survey(ctx context.Context, cfg Config, module string, log *slog.Logger) (map[string]uint32, error) {
	cfg.Cmdline = append(slices.Clip(cfg.Cmdline), "LONGTAIL_SURVEY="+module)
	cfg.Modules = slices.DeleteFunc(slices.Clone(cfg.Modules), func(m kernel.Module) bool { return m.Optional })
	cfg.Leaks = false
	cfg.Procs = 1
	l, executor, err := Launch(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	defer executor.Close()
	modes := map[string]uint32{}
	for _, match := range newFile.FindAllStringSubmatch(executor.Console(), -1) {
		mode, _ := strconv.ParseUint(match[1], 8, 32)
		modes[match[2]] = uint32(mode)
	}
	return modes, nil
}
