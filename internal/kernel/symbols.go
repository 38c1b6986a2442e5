package kernel

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
)

// Symbols names the addresses of a kernel.
type Symbols struct {
	vmlinux string
	// source is the kernel's tree, or "" to look for it where the kernel was built.
	source    string
	functions []elf.Symbol
}

// ReadSymbols reads the vmlinux that an image is, or lies beside, or was built from.
func ReadSymbols(image, source string) (*Symbols, error) {
	s := &Symbols{vmlinux: image, source: source}
	for _, beside := range []string{"../../../vmlinux", "vmlinux"} {
		if path := filepath.Join(filepath.Dir(image), beside); exists(path) {
			s.vmlinux = path
		}
	}
	file, err := elf.Open(s.vmlinux)
	if err != nil {
		return nil, fmt.Errorf("no vmlinux for %s: %w", image, err)
	}
	defer file.Close()
	if s.functions, err = file.Symbols(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.vmlinux, err)
	}
	s.functions = slices.DeleteFunc(s.functions, func(f elf.Symbol) bool { return elf.ST_TYPE(f.Info) != elf.STT_FUNC || f.Size == 0 })
	slices.SortFunc(s.functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	if s.source == "" {
		s.source = s.findSource()
	}
	return s, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findSource climbs from the file of a function that every kernel has.
func (s *Symbols) findSource() string {
	start, _ := s.Start("start_kernel", 0)
	if places, _ := s.Resolve(context.Background(), []uint64{start}); len(places) > 0 && len(places[0]) > 0 {
		if dir := filepath.Dir(filepath.Dir(places[0][len(places[0])-1].File)); exists(filepath.Join(dir, "MAINTAINERS")) {
			return dir
		}
	}
	return ""
}

// before returns the function that holds the byte before an address, or nil.
func (s *Symbols) before(address uint64) *elf.Symbol {
	i, _ := slices.BinarySearchFunc(s.functions, address, func(f elf.Symbol, address uint64) int { return cmp.Compare(f.Value, address) })
	if i == 0 || address > s.functions[i-1].Value+s.functions[i-1].Size {
		return nil
	}
	return &s.functions[i-1]
}

// Describe words an address as the kernel's stack traces do. S may be nil.
func (s *Symbols) Describe(address uint64) string {
	if s != nil {
		if f := s.before(address); f != nil {
			return fmt.Sprintf("%s+%#x/%#x", f.Name, address-f.Value, f.Size)
		}
	}
	return fmt.Sprintf("%#x", address)
}

// Start returns a function's address. Static functions share names, and the nearest size tells them apart.
func (s *Symbols) Start(name string, size uint64) (address uint64, found bool) {
	var least uint64
	for _, f := range s.functions {
		if gap := max(f.Size, size) - min(f.Size, size); f.Name == name && (!found || gap < least) {
			address, found, least = f.Value, true, gap
		}
	}
	return address, found
}

// Resolve returns the places of each address: the inlined ones, innermost first, and then its own function's.
func (s *Symbols) Resolve(ctx context.Context, addresses []uint64) (places [][]Place, err error) {
	if err := hostdeps.Require("giving reports their files and lines", hostdeps.Dep{Name: "addr2line", Package: "binutils"}); err != nil {
		return nil, err
	}
	var input strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&input, "%#x\n", address)
	}
	cmd := exec.CommandContext(ctx, "addr2line", "--addresses", "--functions", "--inlines", "--exe="+s.vmlinux)
	cmd.Stdin = strings.NewReader(input.String())
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("addr2line on %s: %w", s.vmlinux, err)
	}
	// Each address is followed by pairs of lines: a function, and its file:line.
	for lines := strings.Split(string(output), "\n"); len(lines) > 1; lines = lines[1:] {
		if strings.HasPrefix(lines[0], "0x") {
			places = append(places, nil)
			continue
		}
		location, _, _ := strings.Cut(lines[1], " (discriminator")
		file, number, _ := strings.Cut(location, ":")
		if line, _ := strconv.Atoi(number); line > 0 && len(places) > 0 {
			places[len(places)-1] = append(places[len(places)-1], Place{s.relative(file), lines[0], line})
		}
		lines = lines[1:]
	}
	if len(places) != len(addresses) {
		return nil, fmt.Errorf("addr2line answered for %d of %d addresses", len(places), len(addresses))
	}
	return places, nil
}

// relative returns the longest end of a path that is in the source tree, which may have moved since the build.
func (s *Symbols) relative(file string) string {
	file = filepath.Clean(file)
	for rest, more := file, s.source != ""; more; _, rest, more = strings.Cut(rest, "/") {
		if !filepath.IsAbs(rest) && filepath.IsLocal(rest) && exists(filepath.Join(s.source, rest)) {
			return rest
		}
	}
	return cmp.Or(generatedFile.FindString(file), file)
}

var generatedFile = regexp.MustCompile(`(?:arch/\w+/)?include/generated/.*`)

// Maintainers asks the kernel's own script whom to tell of a bug in a file. There are none outside the tree.
func (s *Symbols) Maintainers(ctx context.Context, file string) ([]string, error) {
	if s.source == "" || !filepath.IsLocal(file) {
		return nil, nil
	}
	cmd := exec.CommandContext(ctx, "perl", "scripts/get_maintainer.pl", "--no-tree", "--no-git", "--no-git-fallback", "--no-rolestats", "-f", "--", file)
	cmd.Dir = s.source
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("scripts/get_maintainer.pl in %s: %w", s.source, err)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), nil
}
