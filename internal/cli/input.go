package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/prog"
)

func readProgram(target *prog.Target, path string, strict bool) (*prog.Prog, error) {
	text, err := disk.ReadInput(path, prog.MaxTextSize)
	if err != nil {
		return nil, err
	}
	mode := prog.Lenient
	if strict {
		mode = prog.Strict
	}
	p, err := target.Parse(text, mode)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		problem.File = path
	}
	if err == nil && len(p.Calls) == 0 {
		return nil, fmt.Errorf("%s holds no calls; write one a line, such as getpid()", path)
	}
	return p, err
}

func addNamesFlag(flags *pflag.FlagSet, names *bool) {
	flags.BoolVar(names, "names", false, "print constants by name, as O_RDWR|O_CREAT, which syzkaller cannot read")
}

func textOf(p *prog.Prog, names bool) string {
	if names {
		return p.NamedText()
	}
	return p.Text()
}

// readStore opens a workdir's database for one question. A run may be using it.
func readStore[T any](workdir string, read func(*corpus.Store) (T, error)) (value T, err error) {
	store, err := corpus.OpenExisting(workdir)
	if err != nil {
		return value, err
	}
	defer store.Close()
	return read(store)
}

// findCalls returns the calls that typed patterns name. A full name stands for that call alone.
func findCalls(target *prog.Target, lists []string) (calls []*prog.Syscall, err error) {
	for _, pattern := range patterns(lists) {
		matches := []*prog.Syscall{target.Syscall(pattern)}
		if matches[0] == nil {
			matches, err = target.Match(pattern)
			if err != nil {
				return nil, diag.UsageError{Err: err}
			}
		}
		calls = append(calls,
			slices.DeleteFunc(matches, func(call *prog.Syscall) bool { return slices.Contains(calls, call) })...)
	}
	return calls, nil
}
