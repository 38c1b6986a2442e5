package extract

import (
	"fmt"
	"os"
	"path/filepath"

	"longtail/internal/hostdeps"
	"longtail/internal/syzlang"
)

// Compiler returns the command, with its flags, that compiles C against the tree's headers.
// Purpose says what for, should the compiler be missing.
func (t Tree) Compiler(purpose string) ([]string, error) {
	gcc := hostdeps.ToolchainFor(t.Arch).GCC
	if err := hostdeps.Require(purpose, gcc); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(t.Objects, "include/generated/asm-offsets.h")); err != nil {
		return nil, fmt.Errorf("%s has no generated headers; build the kernel there, or run 'make prepare'", t.Objects)
	}
	return append([]string{gcc.Name}, t.flags(syzlang.Needs{})...), nil
}
