package usbid

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// Tables returns those of a vmlinux, stripped or not, or of a module.
func Tables(object []byte) ([]Table, error) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	if file.Type == elf.ET_REL {
		return moduleTables(file)
	}
	return builtInTables(file, object), nil
}

// moduleTables goes by the symbols that MODULE_DEVICE_TABLE leaves.
func moduleTables(file *elf.File) (tables []Table, err error) {
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		isTable := strings.HasPrefix(symbol.Name, "__mod_") &&
			(strings.Contains(symbol.Name, "_usb_") || strings.Contains(symbol.Name, "_hid_"))
		if !isTable || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		data, _ := file.Sections[symbol.Section].Data()
		if table := tableAt(data[min(symbol.Value, uint64(len(data))):]); table != nil {
			tables = append(tables, table)
		}
	}
	return tables, err
}

// builtInTables has no symbols to go by. It follows each pointer in the kernel's variables, where the
// drivers' structs lie, and takes what it leads to for a table if it looks like one.
func builtInTables(file *elf.File, object []byte) (tables []Table) {
	var sections []*elf.Section
	for _, name := range []string{".rodata", ".data", ".rela.dyn"} {
		if s := file.Section(name); s != nil && s.Offset <= uint64(len(object)) &&
			s.Size <= uint64(len(object))-s.Offset {
			sections = append(sections, s)
		}
	}
	at := func(address uint64) []byte {
		for _, s := range sections {
			if address-s.Addr < s.Size {
				return object[s.Offset:][address-s.Addr : s.Size]
			}
		}
		return nil
	}
	seen := map[uint64]bool{}
	for _, s := range sections {
		if s.Name == ".rodata" {
			continue
		}
		for word := range slices.Chunk(at(s.Addr)[:s.Size&^7], 8) {
			address := binary.LittleEndian.Uint64(word)
			data := at(address)
			if data == nil || address%8 != 0 || seen[address] {
				continue
			}
			seen[address] = true
			if table := tableAt(data); table != nil {
				tables = append(tables, table)
			}
		}
	}
	return tables
}
