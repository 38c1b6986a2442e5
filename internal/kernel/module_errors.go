package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// MissingSymbols is the error of a module that calls what the kernel does not have.
type MissingSymbols struct {
	Symbols []string
	// Options has those that would build the files which export them.
	Options []string
}

func (e *MissingSymbols) Error() string {
	text := "the driver needs " + strings.Join(e.Symbols, ", ") + ", which the kernel does not export"
	if len(e.Options) == 0 {
		return text + "; no option is known to build them, so it may be written for another version"
	}
	return text + "; build it with " + strings.Join(e.Options, "=y ") + "=y"
}

var undefinedSymbol = regexp.MustCompile(`modpost: "(\w+)" \[.*\] undefined`)

// explainModule says what can be done about a driver that has not built.
func (b *Built) explainModule(ctx context.Context, config Config, err error) error {
	failure, ok := errors.AsType[*MakeError](err)
	if !ok {
		return err
	}
	missing := &MissingSymbols{}
	for _, match := range undefinedSymbol.FindAllStringSubmatch(failure.Complaints, -1) {
		if !slices.Contains(missing.Symbols, match[1]) {
			missing.Symbols = append(missing.Symbols, match[1])
		}
	}
	if len(missing.Symbols) == 0 {
		release, _ := os.ReadFile(filepath.Join(b.Objects, "include/config/kernel.release"))
		return fmt.Errorf("the driver does not build for Linux %s: %w", bytes.TrimSpace(release), err)
	}
	gates := Gates{Source: os.DirFS(b.Source), Config: config, Arch: b.arch}
	for _, file := range b.exportersOf(ctx, missing.Symbols) {
		missing.Options = append(missing.Options, gates.Lacking(file)...)
	}
	slices.Sort(missing.Options)
	missing.Options = gates.WithDependencies(slices.Compact(missing.Options))
	return missing
}

// exportersOf returns the files that export any of some symbols.
func (b *Built) exportersOf(ctx context.Context, symbols []string) []string {
	pattern := `^EXPORT_SYMBOL\w*\((` + strings.Join(symbols, "|") + `)[,)]`
	cmd := exec.CommandContext(ctx, "grep", "-rlE", "--include=*.c", "--exclude-dir=tools", "--exclude-dir=.git", pattern)
	cmd.Dir = b.Source
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	// It fails if it finds none.
	list, _ := cmd.Output()
	return strings.Fields(string(list))
}
