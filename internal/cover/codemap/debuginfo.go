package codemap

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"slices"
)

// row says from which line the instructions at an address come. A statement starts at some rows.
type row struct {
	address   uint64
	file      *File
	line      int32
	statement bool
}

type definition struct {
	file *File
	line int
	name string
}

// readDebugInfo returns an object's rows by address, and notes where its functions are defined.
func (b *builder) readDebugInfo(data *dwarf.Data) (rows []row, err error) {
	var files []*dwarf.LineFile
	for entries := data.Reader(); ; {
		entry, err := entries.Next()
		if entry == nil {
			slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.address, b.address) })
			return rows, err
		}
		if entry.Tag == dwarf.TagCompileUnit {
			rows, files, err = b.readLineTable(data, entry, rows)
			if err != nil {
				return nil, err
			}
			continue
		}
		entries.SkipChildren()
		name, _ := entry.Val(dwarf.AttrName).(string)
		line, _ := entry.Val(dwarf.AttrDeclLine).(int64)
		file, _ := entry.Val(dwarf.AttrDeclFile).(int64)
		if entry.Tag == dwarf.TagSubprogram && name != "" && entry.Val(dwarf.AttrDeclaration) == nil && file >= 0 &&
			file < int64(len(files)) && files[file] != nil {
			b.definitions[definition{b.file(files[file].Name), int(line), name}] = true
		}
	}
}

func (b *builder) readLineTable(data *dwarf.Data, unit *dwarf.Entry, rows []row) ([]row, []*dwarf.LineFile, error) {
	table, err := data.LineReader(unit)
	if table == nil {
		return rows, nil, err
	}
	var entry dwarf.LineEntry
	var last *dwarf.LineFile
	var file *File
	for err = table.Next(&entry); err == nil; err = table.Next(&entry) {
		if entry.EndSequence || entry.File == nil || entry.Line == 0 {
			continue
		}
		if entry.File != last {
			last, file = entry.File, b.file(entry.File.Name)
		}
		r := row{entry.Address, file, int32(entry.Line), entry.IsStmt}
		// Macros give long runs of rows for one line.
		if count := len(rows); count == 0 || r != rows[count-1] {
			rows = append(rows, r)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, table.Files(), err
}
