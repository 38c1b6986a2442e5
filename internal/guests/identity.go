package guests

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"longtail/internal/cover/codemap"
	"longtail/internal/exec"
	"longtail/internal/kernel"
)

// KernelIdentity names what stored edges are valid for: a kernel build, its modules and a way to make edges.
func KernelIdentity(path string, features exec.Features, modules ...kernel.Module) (identity string, err error) {
	build := []byte(features.Version)
	if path != "" {
		build, err = os.ReadFile(path)
	}
	for _, m := range modules {
		object, readErr := os.ReadFile(m.Path)
		build = append(build, object...)
		err = errors.Join(err, readErr)
	}
	identity = fmt.Sprintf("%x", sha256.Sum256(build))[:16]
	if !features.Coverage {
		identity += "/errno"
	} else if features.Edges {
		identity += "/syz"
	}
	return identity, err
}

// ReadCode maps the guests' kernel and modules to their source. It takes a few seconds.
func (c Config) ReadCode() (*codemap.Map, error) {
	symbols, err := kernel.ReadSymbols(cmp.Or(c.Vmlinux, c.Kernel), c.Source, c.Modules...)
	if err != nil {
		return nil, err
	}
	return codemap.Read(symbols)
}
