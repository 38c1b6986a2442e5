package guests

import (
	"context"
	"os"
	"slices"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/git"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/version"
)

// originOf says what a maintainer needs to build the kernel of a symbolised report.
func (l *Launcher) originOf(report *crash.Report, config kernel.Config) crash.Origin {
	origin := crash.Origin{
		Compiler: strings.Trim(config["CC_VERSION_TEXT"], `"`), Longtail: version.String(),
		Cmdline: strings.Join(l.Cmdline, " "), Options: repro.DetectorsOf(report.Title, config),
	}
	if l.Image == "" && !l.OnHosts() {
		origin.Cmdline = strings.Join(append(l.InitramfsCmdline(), l.Cmdline...), " ")
	}
	symbols := l.symbols()
	if symbols == nil || symbols.Tree == "" {
		return origin
	}
	ctx, stop := context.WithTimeout(context.Background(), symbolizeLimit)
	defer stop()
	// A tree that is no repository has only the version that the report gives.
	origin.Source, _ = git.Line(ctx, symbols.Tree, "log", "-1", `--format=%h ("%s")`, "--abbrev=12")
	gates := kernel.Gates{Source: os.DirFS(symbols.Tree), Config: config, Arch: l.Arch}
	for _, frame := range repro.StackOf(report.Title, report) {
		origin.Options = append(origin.Options, gates.OptionsOf(frame.File)...)
	}
	slices.Sort(origin.Options)
	origin.Options = slices.Compact(origin.Options)
	return origin
}
