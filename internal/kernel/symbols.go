package kernel

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
)

// Place is a line of the kernel's source, and the function whose code holds it.
type Place struct {
	File, Function string
	Line           int
}

// Symbols names the addresses of a kernel and its modules.
type Symbols struct {
	Sources
	// Objects holds the vmlinux, and then each module as it is linked.
	Objects   []string
	functions []function
}

type function struct {
	elf.Symbol
	// object is an index into Objects.
	object int
}

// VmlinuxOf returns the vmlinux that an image lies beside or was built from, or else the image.
func VmlinuxOf(image string) string {
	for _, beside := range []string{"vmlinux", "../../../vmlinux"} {
		if path := filepath.Join(filepath.Dir(image), beside); exists(path) {
			return path
		}
	}
	return image
}

// ReadSymbols reads an image's vmlinux. Source is its tree, or "" to look where it was built.
func ReadSymbols(image, source string, modules ...Module) (*Symbols, error) {
	s := &Symbols{Objects: []string{VmlinuxOf(image)}}
	for _, m := range modules {
		s.Objects = append(s.Objects, m.Linked)
	}
	for i := range s.Objects {
		if err := s.addFunctions(i); err != nil {
			return nil, fmt.Errorf("no symbols for %s: %w", image, err)
		}
	}
	slices.SortFunc(s.functions, func(a, b function) int { return cmp.Compare(a.Value, b.Value) })
	s.Sources = newSources(s.Objects[0], source, s.whereBuilt(), modules)
	return s, nil
}

func (s *Symbols) addFunctions(object int) error {
	file, err := elf.Open(s.Objects[object])
	if err != nil {
		return err
	}
	defer file.Close()
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		if IsFunction(symbol) {
			s.functions = append(s.functions, function{symbol, object})
		}
	}
	return err
}

// IsFunction is false too for the kernel's symbols in a linked module.
func IsFunction(symbol elf.Symbol) bool {
	return elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Size > 0 && symbol.Section < elf.SHN_LORESERVE
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// whereBuilt climbs from the file of a function that every kernel has.
func (s *Symbols) whereBuilt() string {
	start, _ := s.Start("start_kernel", 0)
	if places, _ := s.Resolve(context.Background(), []uint64{start}); len(places) > 0 && len(places[0]) > 0 {
		return filepath.Dir(filepath.Dir(places[0][len(places[0])-1].File))
	}
	return ""
}

// before returns the function that holds the byte before an address, or nil.
func (s *Symbols) before(address uint64) *function {
	i, _ := slices.BinarySearchFunc(s.functions, address, func(f function, address uint64) int {
		return cmp.Compare(f.Value, address)
	})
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
			address = f.Value
			found = true
			least = gap
		}
	}
	return address, found
}

// Resolve returns the places of each address: the inlined ones, innermost first, and then its own function's.
func (s *Symbols) Resolve(ctx context.Context, addresses []uint64) ([][]Place, error) {
	places := make([][]Place, len(addresses))
	for i, object := range s.Objects {
		found, err := s.resolveIn(ctx, object, addresses)
		if err != nil {
			return nil, err
		}
		for n, address := range addresses {
			if f := s.before(address + 1); f == nil && i == 0 || f != nil && f.object == i {
				places[n] = found[n]
			}
		}
	}
	return places, nil
}

func (s *Symbols) resolveIn(ctx context.Context, object string, addresses []uint64) (places [][]Place, err error) {
	if err := hostdeps.Require("giving reports their files and lines",
		hostdeps.Dep{Name: "addr2line", Package: "binutils"}); err != nil {
		return nil, err
	}
	var input strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&input, "%#x\n", address)
	}
	cmd := exec.CommandContext(ctx, "addr2line", "--addresses", "--functions", "--inlines", "--exe="+object)
	cmd.Stdin = strings.NewReader(input.String())
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("addr2line on %s: %w", object, err)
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
			places[len(places)-1] = append(places[len(places)-1], Place{s.Relative(file), lines[0], line})
		}
		lines = lines[1:]
	}
	if len(places) != len(addresses) {
		return nil, fmt.Errorf("addr2line answered for %d of %d addresses", len(places), len(addresses))
	}
	return places, nil
}

// Maintainers asks the kernel's own script whom to tell of a bug in a file. There are none outside the tree.
func (s *Symbols) Maintainers(ctx context.Context, file string) ([]string, error) {
	if !s.Has(file) {
		return nil, nil
	}
	cmd := exec.CommandContext(ctx, "perl", "scripts/get_maintainer.pl", "--no-tree", "--no-git", "--no-git-fallback",
		"--no-rolestats", "-f", "--", file)
	cmd.Dir = s.Tree
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("scripts/get_maintainer.pl in %s: %w", s.Tree, err)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), nil
}
