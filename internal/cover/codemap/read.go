package codemap

import (
	"cmp"
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"longtail/internal/cover"
	"longtail/internal/kernel"
)

type builder struct {
	Map
	// byName has the files by the compiler's names for them, and byPath by their own.
	byName, byPath map[string]*File
	definitions    map[definition]bool
	entries        map[uint64]string
	symbolAt       map[uint64]int32
	calls          []pendingCall
	statements     map[*File][]statement
}

type pendingCall struct {
	block  int32
	target uint64
}

type statement struct{ line, block int32 }

// Read maps a kernel that has KCOV and debug information. It takes a few seconds.
func Read(symbols *kernel.Symbols) (*Map, error) {
	b := &builder{
		Map: Map{Sources: symbols.Sources}, byName: map[string]*File{}, byPath: map[string]*File{},
		definitions: map[definition]bool{},
		entries:     map[uint64]string{}, symbolAt: map[uint64]int32{}, statements: map[*File][]statement{},
	}
	for _, object := range symbols.Objects {
		if err := b.addObject(object); err != nil {
			return nil, fmt.Errorf("%s cannot be mapped to its source, which needs CONFIG_DEBUG_INFO: %w", object, err)
		}
	}
	if len(b.Blocks) == 0 || !slices.IsSortedFunc(b.Blocks, func(a, b Block) int { return cmp.Compare(a.Key, b.Key) }) {
		return nil, fmt.Errorf("%s has no calls to KCOV, or over 224 MiB of code; see 'longtail kernel check'",
			symbols.Objects[0])
	}
	b.linkCalls()
	b.fillFiles()
	return new(b.Map), nil
}

func (b *builder) file(name string) *File {
	if b.byName[name] == nil {
		path := b.Relative(name)
		b.byPath[path] = cmp.Or(b.byPath[path], &File{Path: path})
		b.byName[name] = b.byPath[path]
	}
	return b.byName[name]
}

func (b *builder) addObject(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := file.DWARF()
	if err != nil {
		return err
	}
	rows, err := b.readDebugInfo(data)
	if err != nil {
		return err
	}
	routines, err := readRoutines(file, b.entries)
	for _, r := range routines {
		own := between(rows, r.start, r.end)
		if r.traced && len(own) > 0 {
			b.addRoutine(r, own)
			continue
		}
		for _, row := range own {
			row.file.Untraced = append(row.file.Untraced, int(row.line))
		}
	}
	return err
}

func between(rows []row, start, end uint64) []row {
	byAddress := func(r row, address uint64) int { return cmp.Compare(r.address, address) }
	from, _ := slices.BinarySearchFunc(rows, start, byAddress)
	count, _ := slices.BinarySearchFunc(rows[from:], end, byAddress)
	return rows[from : from+count]
}

// addRoutine gives each block the statements from its call to KCOV up to the next. The first has the prologue too.
func (b *builder) addRoutine(r routine, rows []row) {
	symbol := Symbol{Name: r.name, First: int32(len(b.Blocks)), File: rows[0].file}
	// Open is false once KASAN's slow paths begin, which belong to other blocks.
	from, open := r.start, true
	closeBlock := func(end uint64) {
		for _, row := range between(rows, from, end) {
			if open && row.statement {
				b.statements[row.file] = append(b.statements[row.file], statement{row.line, int32(len(b.Blocks) - 1)})
			}
		}
		from = end
		open = false
	}
	for _, call := range r.calls {
		started, callee := len(b.Blocks) > int(symbol.First), b.entries[call.target]
		switch {
		case callee == kcovEntry:
			if started {
				closeBlock(call.at)
			}
			own := rows[max(len(between(rows, r.start, call.after))-1, 0)]
			b.Blocks = append(b.Blocks, Block{cover.Key(call.after), int32(len(b.Symbols)), own.file, own.line})
			open = true
		case !started:
		case strings.HasPrefix(callee, "__asan_report"):
			closeBlock(call.at)
		default:
			b.calls = append(b.calls, pendingCall{int32(len(b.Blocks) - 1), call.target})
		}
	}
	closeBlock(r.end)
	symbol.End = int32(len(b.Blocks))
	b.symbolAt[r.start] = int32(len(b.Symbols))
	b.Symbols = append(b.Symbols, symbol)
}

func (b *builder) linkCalls() {
	for _, pending := range b.calls {
		if callee, traced := b.symbolAt[pending.target]; traced {
			caller := b.Blocks[pending.block].Symbol
			b.Symbols[caller].Calls = append(b.Symbols[caller].Calls, Call{pending.block, callee})
			b.Symbols[callee].Callers = append(b.Symbols[callee].Callers, Call{pending.block, caller})
		}
	}
}

func (b *builder) fillFiles() {
	for file, statements := range b.statements {
		slices.SortFunc(statements, func(a, b statement) int { return int(cmp.Or(a.line-b.line, a.block-b.block)) })
		for _, s := range slices.Compact(statements) {
			if len(file.Lines) == 0 || file.Lines[len(file.Lines)-1].Number != int(s.line) {
				file.Lines = append(file.Lines, Line{Number: int(s.line)})
			}
			last := &file.Lines[len(file.Lines)-1]
			last.Blocks = append(last.Blocks, s.block)
		}
	}
	// Of the functions that SYSCALL_DEFINE makes, the one that holds the body sorts first.
	for _, d := range slices.SortedFunc(maps.Keys(b.definitions), func(a, b definition) int {
		return cmp.Or(a.line-b.line, strings.Compare(a.name, b.name))
	}) {
		if count := len(d.file.Functions); count == 0 || d.file.Functions[count-1].Start != d.line {
			d.file.Functions = append(d.file.Functions, Function{Name: d.name, File: d.file, Start: d.line})
		}
		last := &d.file.Functions[len(d.file.Functions)-1]
		last.Aliases = append(last.Aliases, d.name)
		if strings.HasPrefix(d.name, "__do_sys_") {
			last.Aliases = append(last.Aliases, strings.TrimPrefix(d.name, "__do_"))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(b.byPath)) {
		file := b.byPath[path]
		shareLines(file)
		file.Untraced = slices.Clone(slices.Compact(slices.Sorted(slices.Values(file.Untraced))))
		if len(file.Lines)+len(file.Untraced) > 0 {
			b.Files = append(b.Files, file)
		}
	}
}

// shareLines gives each function the lines up to the next one.
func shareLines(file *File) {
	end := len(file.Lines)
	for i := range slices.Backward(file.Functions) {
		start, _ := file.search(file.Functions[i].Start)
		file.Functions[i].Lines = file.Lines[start:end:end]
		end = start
	}
	file.Functions = slices.Clip(slices.DeleteFunc(file.Functions, func(f Function) bool { return len(f.Lines) == 0 }))
}
