package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"longtail/descriptions"
	"longtail/internal/bundle"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/dialect"
)

// targetSpec holds the flags that choose descriptions.
type targetSpec struct {
	descriptions, arch string
}

func (s *targetSpec) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.descriptions, "descriptions", "", "syzlang `path`: a file, a directory or a syzkaller checkout; builtin,PATH; bundle:PATH; or a built-in subset")
	flags.StringVar(&s.arch, "arch", "", "`architecture` (default: that of --kernel if there is one, or else "+defaultArch+")")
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

func readBuiltin() ([]syzlang.Source, error) { return syzlang.ReadFS(descriptions.FS(), builtinDir) }

func compileBuiltin(arch string) (*syzlang.Result, error) {
	sources, err := readBuiltin()
	if err != nil {
		return nil, err
	}
	return syzlang.Compile(sources, arch)
}

func (s targetSpec) read() ([]syzlang.Source, error) {
	var all []syzlang.Source
	for part := range strings.SplitSeq(cmp.Or(s.descriptions, "builtin"), ",") {
		read := syzlang.ReadPath
		if part == "builtin" {
			read = func(string) ([]syzlang.Source, error) { return readBuiltin() }
		}
		sources, err := read(part)
		if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(part, "/.") {
			err = fmt.Errorf("%w; the built-in subsets are %s", err, strings.Join(descriptions.SubsetNames(), ", "))
		}
		if err != nil {
			return nil, err
		}
		all = append(all, sources...)
	}
	return all, nil
}

// loaded is a target of any origin.
type loaded struct {
	*syzlang.Result
	// order names the calls as their file does, where that differs from the target's order.
	order []string
}

// inOrder returns the calls at the places by which syzkaller-rust knows them.
func (l loaded) inOrder() []*prog.Syscall {
	var calls []*prog.Syscall
	for _, name := range l.order {
		calls = append(calls, l.Target.Syscall(name))
	}
	if l.order == nil {
		return slices.DeleteFunc(slices.Clone(l.Target.Syscalls), func(call *prog.Syscall) bool { return call.File == syzlang.PreludeFile })
	}
	return calls
}

func (s targetSpec) compile() (l loaded, err error) {
	arch := cmp.Or(s.arch, defaultArch)
	if path, ok := strings.CutPrefix(s.descriptions, "bundle:"); ok && arch != defaultArch {
		return l, usagef("%s: bundles describe only %s", path, defaultArch)
	}
	if path, ok := strings.CutPrefix(s.descriptions, "bundle:"); ok {
		return loadBundle(path)
	}
	if patterns := descriptions.Subset(s.descriptions); patterns != nil {
		return loadSubset(patterns, arch)
	}
	sources, err := s.read()
	if err != nil {
		return l, err
	}
	// Real syzlang is never mistaken for the dialect: a file that compiles is taken as it is.
	if l.Result, err = syzlang.Compile(sources, arch); err == nil || !dialect.Detect(sources) {
		return l, err
	}
	builtin, err := compileBuiltin(defaultArch)
	if err != nil {
		return l, err
	}
	translation, err := dialect.Translate(sources, builtin.Target.Consts)
	if err != nil {
		return l, err
	}
	l.Result, err = syzlang.Compile(translation.Sources, arch)
	l.order = translation.Calls
	return l, err
}

func loadBundle(path string) (l loaded, err error) {
	data, err := readInput(path, bundle.MaxSize)
	if err != nil {
		return l, err
	}
	if l.Result, err = compileBuiltin(defaultArch); err != nil {
		return l, err
	}
	if l.Target, l.order, err = bundle.Read([]byte(data), l.Target.Consts); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return l, err
}

func loadSubset(patterns []string, arch string) (l loaded, err error) {
	if l.Result, err = compileBuiltin(arch); err == nil {
		l.Target = l.Target.Select(slices.DeleteFunc(slices.Clone(l.Target.Syscalls), func(call *prog.Syscall) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool {
				matches, _ := path.Match(pattern, call.Name)
				return matches
			})
		}))
	}
	return l, err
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
	for _, call := range compiled.Target.Syscalls {
		call.Images = descriptions.Images(call.Name)
	}
	return compiled.Target, nil
}
