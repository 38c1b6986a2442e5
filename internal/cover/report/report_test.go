package report

import (
	"reflect"
	"testing"

	"longtail/internal/cover/codemap"
)

// toy has fs/a.c, whose second line calls the function of fs/sub/b.c. Keys are the blocks' indices.
func toy(shift int, reached ...uint32) *Coverage {
	code := &codemap.Map{}
	for i, name := range [][2]string{{"fs/a.c", "entry"}, {"fs/sub/b.c", "deep"}} {
		file := &codemap.File{Path: name[0]}
		for line := range 3 {
			file.Lines = append(file.Lines,
				codemap.Line{Number: shift + 2 + line, Blocks: []int32{int32(len(code.Blocks))}})
			code.Blocks = append(code.Blocks, codemap.Block{Key: uint32(len(code.Blocks)), Symbol: int32(i)})
		}
		file.Functions = []codemap.Function{{Name: name[1], File: file, Start: shift + 1, Lines: file.Lines}}
		code.Files = append(code.Files, file)
		code.Symbols = append(code.Symbols, codemap.Symbol{Name: name[1], First: int32(3 * i), End: int32(3*i + 3)})
	}
	code.Symbols[0].Calls = []codemap.Call{{Block: 1, Symbol: 1}}
	return New(code, reached)
}

func TestADirectoryAddsUpItsParts(t *testing.T) {
	l := toy(0, 0, 2, 99).ListDirectory("fs")
	if l.Lines != (Count{2, 6}) || l.Functions != (Count{1, 2}) || len(l.Entries) != 2 ||
		l.Entries[0].Path != "fs/sub" || l.Entries[1].Lines.Percent() != 66 {
		t.Errorf("%+v", l)
	}
}

func TestAGapIsAsLargeAsWhatLiesBehindIt(t *testing.T) {
	c := toy(0, 0, 2)
	if got, want := c.Frontier(c.Files[0].Functions, 9),
		[]Gap{{"fs/a.c", "entry", 2, 3, 3, 4, []string{"deep"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestComparingSurvivesMovedLines(t *testing.T) {
	here, there := toy(0, 0, 1), toy(10, 0, 2)
	got := Compare(here, here.Files[0].Functions, there, there.Files[0].Functions)
	if want := (Comparison{
		1, 1, 1, []Difference{{"fs/a.c", "entry", []int{3}, []int{14}}},
	}); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}
