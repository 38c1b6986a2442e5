package cli

import (
	"github.com/spf13/pflag"

	"longtail/internal/prog"
	"longtail/internal/target"
)

// targetSpec holds the flags that choose descriptions.
type targetSpec struct{ target.Spec }

const defaultArch = target.DefaultArch

func (s *targetSpec) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Descriptions, "descriptions", "",
		"syzlang `path`: a file, a directory or a syzkaller checkout; builtin,PATH; bundle:PATH; or a built-in subset")
	flags.StringVar(&s.Arch, "arch", "",
		"`architecture` (default: that of --kernel if there is one, or else "+defaultArch+")")
}

// withArgs lets a command take its descriptions as an argument.
func (s targetSpec) withArgs(args []string) targetSpec {
	if len(args) > 0 {
		s.Descriptions = args[0]
	}
	return s
}

func (a *app) loadTarget(spec targetSpec) (*prog.Target, error) { return spec.Load(a.log) }

func specOf(descriptions, arch string) targetSpec {
	return targetSpec{target.Spec{Descriptions: descriptions, Arch: arch}}
}
