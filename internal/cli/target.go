package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"

	"longtail/descriptions"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

// targetSpec holds the flags that choose descriptions.
type targetSpec struct {
	descriptions, arch string
}

func (s *targetSpec) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.descriptions, "descriptions", "", "syzlang `path`: a file or a directory; \"builtin,PATH\" adds to the built-in descriptions")
}

func (s *targetSpec) addArchFlag(flags *pflag.FlagSet) {
	flags.StringVar(&s.arch, "arch", guestArch, "architecture")
}

// withArgs lets a command take its descriptions as an argument.
func (s targetSpec) withArgs(args []string) targetSpec {
	if len(args) > 0 {
		s.descriptions = args[0]
	}
	return s
}

// builtinDir stands for the directory of the built-in descriptions in messages.
const builtinDir = "<builtin>"

func isBuiltin(file string) bool { return strings.HasPrefix(file, builtinDir) }

func (s targetSpec) read() ([]syzlang.Source, error) {
	var all []syzlang.Source
	for part := range strings.SplitSeq(cmp.Or(s.descriptions, "builtin"), ",") {
		read := syzlang.ReadPath
		if part == "builtin" {
			read = func(string) ([]syzlang.Source, error) { return syzlang.ReadFS(descriptions.FS(), builtinDir) }
		}
		sources, err := read(part)
		if err != nil {
			return nil, err
		}
		all = append(all, sources...)
	}
	return all, nil
}

func (s targetSpec) compile() (*syzlang.Result, error) {
	sources, err := s.read()
	if err != nil {
		return nil, err
	}
	return syzlang.Compile(sources, cmp.Or(s.arch, guestArch))
}

func (a *app) loadTarget(spec targetSpec) (*prog.Target, error) {
	compiled, err := spec.compile()
	if err != nil {
		return nil, err
	}
	if count := len(compiled.Unknown); count > 0 {
		a.log.Warn("some constants have no value, so calls may be missing or wrong", "count", count, "first", compiled.Unknown[0].Summary())
	}
	for _, dropped := range compiled.Dropped {
		a.log.Debug("call left out", "call", dropped.Name, "reason", dropped.Reason)
	}
	return compiled.Target, nil
}
