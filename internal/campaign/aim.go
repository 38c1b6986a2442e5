package campaign

import (
	"longtail/internal/aim"
	"longtail/internal/cover/codemap"
	"longtail/internal/diag"
)

// TakeAim points a run at the code that some names stand for, and at whatever more returns, if it is set.
func (cfg *Config) TakeAim(names []string, more func(*codemap.Map) ([]aim.Target, error)) error {
	if len(names) == 0 && more == nil {
		return nil
	}
	cfg.Log.Info("reading the kernel's code")
	code, err := cfg.Guest.ReadCode()
	if err != nil {
		return err
	}
	targets, err := aim.Select(code, names)
	if err != nil {
		return diag.UsageError{Err: err}
	}
	if more != nil {
		first, err := more(code)
		if err != nil {
			return err
		}
		targets = append(first, targets...)
	}
	cfg.Aim = aim.New(code, targets)
	if cfg.Aim == nil {
		cfg.Log.Warn("none of that code gives coverage, so the whole kernel is fuzzed")
		return nil
	}
	for _, goal := range cfg.Aim.Goals {
		cfg.Log.Info("aiming", "at", goal.Name, "lines", len(goal.Lines()))
	}
	return nil
}
