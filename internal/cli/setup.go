package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"longtail/internal/crash"
)

// setup returns the flags that a crash is saved with, so that 'repro' needs none. A config is not among
// them: it names programs to run, and a workdir may be another person's.
func (f *fuzzFlags) setup() map[string]string {
	list := func(paths []string) string {
		var whole []string
		for _, path := range paths {
			whole = append(whole, absolute(path))
		}
		return strings.Join(whole, ",")
	}
	g := f.guest
	return map[string]string{
		"kernel": absolute(g.Kernel), "descriptions": list(strings.Split(f.spec.descriptions, ",")), "load-module": list(g.modules), "cmdline": g.cmdline, "executor": g.executor,
		"sandbox": g.Sandbox, "arch": cmp.Or(g.Arch, defaultArch), "cpus": strconv.Itoa(g.CPUs), "memory": strconv.Itoa(g.MemoryMiB), "procs": strconv.Itoa(g.Procs),
	}
}

// absolute leaves alone what is no path, such as a subset's name.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && exists(path) {
		return whole
	}
	return path
}

// adoptSetup takes a crash's flags for those that the user has not given.
func (f *fuzzFlags) adoptSetup(flags *pflag.FlagSet, c crash.Crash) (err error) {
	var saved map[string]string
	if text := c.Read(crash.SetupFile); text != "" {
		err = json.Unmarshal([]byte(text), &saved)
	}
	for name := range f.setup() {
		if value := saved[name]; err == nil && value != "" && !flags.Changed(name) && (name != "arch" || !flags.Changed("kernel")) {
			err = flags.Lookup(name).Value.Set(value)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w; remove it, and give the flags yourself", c.Path(crash.SetupFile), err)
	}
	return nil
}
