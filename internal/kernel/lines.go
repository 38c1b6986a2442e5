package kernel

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Place is a line of the kernel's source, and the function whose code holds it.
type Place struct {
	File, Function string
	Line           int
}

// Lines maps a kernel's addresses to its source.
type Lines struct {
	symbols *Symbols
	rows    []row
}

type row struct {
	address uint64
	file    *dwarf.LineFile
	line    int
}

// ReadLines reads the vmlinux that an image is, or lies beside, or was built from.
func ReadLines(image string) (*Lines, error) {
	symbols, err := ReadSymbols(image, "")
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(symbols.vmlinux)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.DWARF()
	if err != nil {
		return nil, fmt.Errorf("%s has no debug information: %w", symbols.vmlinux, err)
	}
	l := &Lines{symbols: symbols}
	for units := data.Reader(); err == nil; units.SkipChildren() {
		var unit *dwarf.Entry
		if unit, err = units.Next(); unit == nil {
			break
		}
		err = l.addUnit(data, unit)
	}
	slices.SortStableFunc(l.rows, func(a, b row) int { return cmp.Compare(a.address, b.address) })
	return l, err
}

func (l *Lines) addUnit(data *dwarf.Data, unit *dwarf.Entry) error {
	table, err := data.LineReader(unit)
	for entry := new(dwarf.LineEntry); table != nil && err == nil; {
		if err = table.Next(entry); err != nil || entry.EndSequence || entry.File == nil {
			continue
		}
		// Of several rows for one address, the last holds.
		if count := len(l.rows); count > 0 && l.rows[count-1].address == entry.Address {
			l.rows = l.rows[:count-1]
		}
		l.rows = append(l.rows, row{entry.Address, entry.File, entry.Line})
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Places returns the distinct places of KCOV's addresses, sorted. Unknown ones are left out.
func (l *Lines) Places(blocks []uint64) (places []Place) {
	for _, block := range blocks {
		// KCOV gives the address after its call, so what starts there is already past it.
		r, _ := slices.BinarySearchFunc(l.rows, block, func(r row, address uint64) int { return cmp.Compare(r.address, address) })
		if f := l.symbols.before(block); f != nil && r > 0 {
			places = append(places, Place{l.rows[r-1].file.Name, f.Name, l.rows[r-1].line})
		}
	}
	slices.SortFunc(places, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function), a.Line-b.Line)
	})
	return slices.Compact(places)
}
