package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// readInput returns the text of a file, or of standard input for "-".
func readInput(path string, limit int64) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return string(text), err
}

func readProgram(target *prog.Target, path string, strict bool) (*prog.Prog, error) {
	text, err := readInput(path, prog.MaxTextSize)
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
