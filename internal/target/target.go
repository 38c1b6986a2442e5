// Package target loads descriptions of any origin.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"

	"longtail/descriptions"
	"longtail/internal/bundle"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/dialect"
)

// DefaultArch is for a Spec that names none.
const DefaultArch = "amd64"

// Spec chooses descriptions.
type Spec struct {
	// Descriptions is a list of paths and "builtin", with commas; a built-in subset; or "bundle:" and a path.
	// The default is "builtin".
	Descriptions string
	Arch         string
}

// builtinDir stands for the directory of the built-in descriptions in messages.
const builtinDir = "<builtin>"

// IsBuiltin reports whether a description file is one of longtail's own.
func IsBuiltin(file string) bool { return strings.HasPrefix(file, builtinDir) }

// ReadBuiltin returns longtail's own descriptions.
func ReadBuiltin() ([]syzlang.Source, error) { return syzlang.ReadFS(descriptions.FS(), builtinDir) }

func compileBuiltin(arch string) (*syzlang.Result, error) {
	sources, err := ReadBuiltin()
	if err != nil {
		return nil, err
	}
	return syzlang.Compile(sources, arch)
}

// Read returns the files of a list of paths.
func (s Spec) Read() ([]syzlang.Source, error) {
	var all []syzlang.Source
	for part := range strings.SplitSeq(cmp.Or(s.Descriptions, "builtin"), ",") {
		read := syzlang.ReadPath
		if part == "builtin" {
			read = func(string) ([]syzlang.Source, error) { return ReadBuiltin() }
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

// Compiled is a target of any origin.
type Compiled struct {
	*syzlang.Result
	// order names the calls as their file does, where that differs from the target's order.
	order []string
}

// InOrder returns the calls at the places by which syzkaller-rust knows them.
func (l Compiled) InOrder() []*prog.Syscall {
	var calls []*prog.Syscall
	for _, name := range l.order {
		calls = append(calls, l.Target.Syscall(name))
	}
	if l.order == nil {
		return slices.DeleteFunc(slices.Clone(l.Target.Syscalls), func(call *prog.Syscall) bool {
			return call.File == syzlang.PreludeFile
		})
	}
	return calls
}

// Compile returns the target, with what could not be made part of it.
func (s Spec) Compile() (l Compiled, err error) {
	arch := cmp.Or(s.Arch, DefaultArch)
	if path, ok := strings.CutPrefix(s.Descriptions, "bundle:"); ok && arch != DefaultArch {
		return l, diag.Usagef("%s: bundles describe only %s", path, DefaultArch)
	}
	if path, ok := strings.CutPrefix(s.Descriptions, "bundle:"); ok {
		return loadBundle(path)
	}
	if patterns := descriptions.Subset(s.Descriptions); patterns != nil {
		return loadSubset(patterns, arch)
	}
	sources, err := s.Read()
	if err != nil {
		return l, err
	}
	sources, err = withCallNumbers(sources)
	if err != nil {
		return l, err
	}
	// Real syzlang is never mistaken for the dialect: a file that compiles is taken as it is.
	l.Result, err = syzlang.Compile(sources, arch)
	if err == nil || !dialect.Detect(sources) {
		return l, err
	}
	builtin, err := compileBuiltin(DefaultArch)
	if err != nil {
		return l, err
	}
	translation, err := dialect.Translate(sources, builtin.Target.Consts)
	if err != nil {
		return l, err
	}
	l.Result, err = syzlang.CompileWithTails(translation.Sources, arch)
	l.order = translation.Calls
	return l, err
}

// withCallNumbers gives longtail's own to descriptions that come with no constants, as syzkaller-rust's do.
func withCallNumbers(sources []syzlang.Source) ([]syzlang.Source, error) {
	if slices.ContainsFunc(sources, syzlang.Source.IsConsts) {
		return sources, nil
	}
	const name = "numbers.txt.const"
	text, err := fs.ReadFile(descriptions.FS(), name)
	return append(sources, syzlang.Source{Name: path.Join(builtinDir, name), Text: string(text)}), err
}

func loadBundle(path string) (l Compiled, err error) {
	data, err := disk.ReadInput(path, bundle.MaxSize)
	if err != nil {
		return l, err
	}
	l.Result, err = compileBuiltin(DefaultArch)
	if err != nil {
		return l, err
	}
	l.Target, l.order, err = bundle.Read([]byte(data), l.Target.Consts)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return l, err
}

func loadSubset(patterns []string, arch string) (l Compiled, err error) {
	l.Result, err = compileBuiltin(arch)
	if err == nil {
		l.Target = l.Target.Select(slices.DeleteFunc(slices.Clone(l.Target.Syscalls), func(call *prog.Syscall) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool {
				matches, _ := path.Match(pattern, call.Name)
				return matches
			})
		}))
	}
	return l, err
}

// Load returns the target, with the built-in disk images, and logs what it lacks.
func (s Spec) Load(log *slog.Logger) (*prog.Target, error) {
	compiled, err := s.Compile()
	if err != nil {
		return nil, err
	}
	if count := len(compiled.Unknown); count > 0 {
		log.Warn("some constants have no value, so calls may be missing or wrong",
			"count", count, "first", compiled.Unknown[0].Summary())
	}
	for _, dropped := range compiled.Dropped {
		log.Debug("call left out", "call", dropped.Name, "reason", dropped.Reason)
	}
	for _, call := range compiled.Target.Syscalls {
		call.Images = descriptions.Images(call.Name)
	}
	return compiled.Target, nil
}
