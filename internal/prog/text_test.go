package prog_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/testenv"
)

func featureTarget(tb testing.TB) *prog.Target {
	sources, err := syzlang.ReadPath("testdata/features.txt")
	if err != nil {
		tb.Fatal(err)
	}
	compiled, err := syzlang.Compile(sources, "amd64")
	if err != nil {
		tb.Fatal(err)
	}
	return compiled.Target
}

// short writes "&N" for the address of offset N, which keeps the cases readable.
func short(text string) string {
	return strings.NewReplacer("&(0x7f0000000000)", "&0", "&(0x7f0000000040)", "&40", "&(0x7f0000000080)", "&80",
		"&(0x7f00000000c0)", "&c0").Replace(strings.TrimSpace(text))
}

func TestTextIsReadAs(t *testing.T) {
	target := featureTarget(t)
	for text, want := range map[string]string{
		"r5 = syz_make(03)\nsyz_use(r5/2+1, 42, 0x2a) (async, rerun: 2) # why": "r0 = syz_make(0x3)\nsyz_use(r0/2+1, 0x2a, 0x2a) (async, rerun: 2)",
		"\ufeff\r\n# note\r\n  syz_make( 1 ) \t\r\n\r\n":                       "syz_make(0x1)",
		"# note\rsyz_make(1)\r":       "syz_make(0x1)",
		"syz_use()":                   "syz_use(0xffffffffffffffff, 0x0, 0x0)",
		"syz_use(r9, {1}, 2, 3, [4])": "syz_use(0xffffffffffffffff, 0x0, 0x2)",
		"syz_make_child(0, &AUTO={<r1=>0, <r2=>0})\nsyz_use(r2, 0, 0)":               "syz_make_child(0x0, &0={0xffffffffffffffff, <r0=>0xffffffffffffffff})\nsyz_use(r0, 0x0, 0x0)",
		`syz_bytes(&AUTO='a\n#'/32, AUTO, &AUTO=""/9, &AUTO='./f\x00', &AUTO='two')`: `syz_bytes(&0="610a2300"/32, 0x20, &40=""/9, &80='./f\x00', &c0='one\x00\x00\x00\x00\x00')`,
		"syz_pages(&(0x7f0000001000/0x2000)=nil, AUTO, 1, 0xffffffffffffffff)":       "syz_pages(&(0x7f0000001000/0x2000)=nil, 0x2000, 0x1, 0xffffffffffffffff)",
		"syz_lengths(&AUTO={AUTO, AUTO, {AUTO, AUTO, 7}, [1, 2, 3]}, AUTO)":          "syz_lengths(&0={0x8, 0x3, {0x4, 0x14, 0x7}, [0x1, 0x2, 0x3]}, 0x3)",
		"syz_condition(&AUTO={1, AUTO})":                                             "syz_condition(&0={0x1, 0x5, @value=0x0, @void, @small=0x0})",
		"syz_condition(&AUTO={4, AUTO, @value=1, @void, @big=1})":                    "syz_condition(&0={0x4, 0x7, @void, @value=0xffffffffffffffff, @small=0x0})",
		`syz_lengths(&AUTO=ANY=[@ANYBLOB="01", @ANYRES16=5], 9)`:                     `syz_lengths(&0=ANY=[@ANYBLOB="01", @ANYRES16=0x5], 0x9)`,
	} {
		p, err := target.Parse(text, prog.Lenient)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := short(p.Text()); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	target := featureTarget(t)
	for text, want := range map[string]string{
		"\nsyz_mak(1)":           "2:1: unknown call \"syz_mak\"\n    syz_mak(1)\n    ^ did you mean syz_make?",
		"syz_make(1":             "1:11: expected ',' or ')'",
		"syz_make(-1)":           "write -1 as 0xffffffffffffffff",
		"syz_make()":             "syz_make takes 1 arguments, not 0",
		"syz_use(r0, 0, 0)":      "1:9: unknown variable r0",
		"syz_make(PTR)":          `unknown name "PTR"`,
		"syz_make({})":           "expected a number for flags, found a struct",
		"syz_make(1) (fail: 1)":  `unknown property "fail"`,
		"syz_builtin0()":         "marked disabled",
		"s\x00y\x00z\x00":        "save the file as UTF-8",
		"syz_bits(&(0x10)={})":   "outside the data area|3 fields, not 0",
		`syz_bytes(&AUTO="xyz")`: "text goes in single quotes",
		"syz_condition(&AUTO={0, 0, @void, @void, @smal=1})":     "did you mean small?",
		"syz_condition(&AUTO={0, 0, @value=1, @void, @small=1})": "condition does not hold",
		`syz_bytes(0, 0, 0, &AUTO='/etc/passwd\x00', 0)`:         "leads out of the program's directory",
		`syz_bytes(&AUTO=""/0xffffffffff, 0, 0, 0, 0)`:           "buffers hold more than",
		"syz_make(" + strings.Repeat("[", 10000):                 "nest more than",
		strings.Repeat("syz_make(1)\n", 100):                     "more than 64 calls",
		"syz_make(1) (fail_nth: 1, rerun: 1)":                    "cannot be combined",
		strings.Repeat(" ", prog.MaxTextSize+1):                  "over the limit",
	} {
		_, err := target.Parse(text, prog.Strict)
		if err == nil || !slices.ContainsFunc(strings.Split(want, "|"), func(part string) bool {
			return strings.Contains(err.Error(), part)
		}) {
			t.Errorf("%.60q gives %v, want %s", text, err, want)
		}
	}
}

func decodeWords(data []byte) (words []string) {
	for len(data) > 0 {
		word, size := binary.Varint(data)
		words = append(words, fmt.Sprintf("%x", word))
		data = data[size:]
	}
	return words
}

func TestEncoding(t *testing.T) {
	target := featureTarget(t)
	for text, want := range map[string]string{
		// Bitfields name their storage unit, with the offset and length above its size.
		"syz_bits(&AUTO={1, 2, 3})": "1 -2 0 0 3000001 1 -2 0 0 9030002 2 -2 2 0 102 3 0 -1 1 2 0 -1",
		// NULL is sent relative to the data area too, and a proc value carries its stride.
		"syz_pages(0, 0, 1, 0)": "1 0 -1 4 2 -200000000000 0 8 0 0 400000008 65 2 -200000000000 -1",
		// The output of an overlay starts at offset 0 again.
		"syz_overlay(&AUTO={9, <r0=>0})\nsyz_text(&(0x7f0000000080)=r0)": "2 -2 0 0 8 9 0 -1 1 2 0 -3 0 0 4 -2 80 3 312 0 0 0 -1 0 -1 1 2 80 -1",
		// The inner checksum is computed first.
		`syz_packet(&AUTO={1, 2, AUTO, {AUTO, ""}})`: "1 -2 0 0 104 1 -2 4 0 104 2 -2 8 0 102 0 -2 a 0 102 0 " +
			"-2 a 5 2 0 5 0 0 4 0 4 4 1 1100 2 1 200 2 0 a 2 -2 8 5 2 0 1 0 0 c 0 -1 1 2 0 -1",
	} {
		data, err := testenv.Parse(t, target, text).Encode(nil, func(*prog.Syscall) uint64 { return 0 })
		if got := strings.Join(decodeWords(data), " "); got != want || err != nil {
			t.Errorf("%s: %v\n got %s\nwant %s", text, err, got, want)
		}
	}
	data, _ := testenv.Parse(t, testenv.Builtin(t).Target, "close(0xffffffffffffffff)").Encode(nil,
		func(*prog.Syscall) uint64 { return 247 })
	if got := hex.EncodeToString(data); got != "02ee03010200080101" {
		t.Errorf("close encodes to %s", got)
	}
}

func TestHintsReplaceWhatTheKernelCompared(t *testing.T) {
	target := featureTarget(t)
	for _, c := range []struct {
		text string
		cmp  prog.Comparison
		want string
	}{
		{
			"syz_use(0, 1, 0x55)", prog.Comparison{A: 0x1122334455667788, B: 0x55, Size: 8, Const: true},
			"syz_use(0x0, 0x1, 0x1122334455667788)",
		},
		{"syz_use(0, 0x1255, 0)", prog.Comparison{A: 0x55, B: 0x77, Size: 1}, "syz_use(0x0, 0x1277, 0x0)"},
		{
			"syz_use(0, 0xfffffffe, 0)", prog.Comparison{
				A: 0xfffffffffffffff0, B: 0xfffffffffffffffe, Size: 8, Const: true,
			}, "syz_use(0x0, 0xfffffff0, 0x0)",
		},
		{
			"syz_bits(&AUTO={0, 0, 0x0800})", prog.Comparison{A: 0xdd86, B: 0x0008, Size: 2, Const: true},
			"syz_bits(&0={0x0, 0x0, 0x86dd})",
		},
		{
			`syz_packet(&AUTO={0, 0, 0, {0, "ffff3412"}})`, prog.Comparison{A: 0xbeef, B: 0x1234, Size: 2, Const: true},
			`syz_packet(&0={0x0, 0x0, 0x0, {0x0, "ffffefbe"}})`,
		},
		{"syz_use(0, 5, 0)", prog.Comparison{A: 5, B: 9, Size: 4, Const: true}, ""},
	} {
		p := testenv.Parse(t, target, c.text)
		var got []string
		for _, hint := range p.Hints(0, []prog.Comparison{c.cmp}) {
			got = append(got, short(p.WithHint(hint).Text()))
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s gives %q, want %s", c.text, got, c.want)
		}
	}
}

func TestMinimizeKeepsOnlyWhatIsNeeded(t *testing.T) {
	p := testenv.Parse(t, featureTarget(t), `
		syz_bits(0)
		r0 = syz_make(7)
		syz_tree(0) (async)
		syz_make(2)
		syz_use(r0, 5, 6)
		syz_text(0)`)
	test := func(p *prog.Prog, call int) bool {
		use := p.Calls[call].Args
		return slices.Contains(p.CallNames(), "syz_tree") && use[0].Source != nil && use[2].Val == 6
	}
	small, call := prog.Minimize(p, 4, test)
	if got, want := prog.Simplify(small, call, test).Text(),
		"r0 = syz_make(0x0)\nsyz_tree(0x0)\nsyz_use(r0, 0x0, 0x6)\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestCallsWithoutTheirResourcesAreUnreachable(t *testing.T) {
	target := featureTarget(t)
	use, child := target.Syscall("syz_use"), target.Syscall("syz_make_child")
	if reachable, reasons := target.Reachable([]*prog.Syscall{use, child}); len(reachable) != 0 ||
		reasons[use] != "no enabled call makes handle" {
		t.Errorf("a call that needs what it makes counts as a maker: %v", reasons)
	}
	if reachable, _ := target.Reachable([]*prog.Syscall{use, child, target.Syscall("syz_make")}); len(reachable) != 3 {
		t.Errorf("%d calls are reachable", len(reachable))
	}
}

func TestCallsAreNotListedFarPastTheLimit(t *testing.T) {
	if calls := testenv.Builtin(t).Target.CallsIn(strings.Repeat("a\n", 1<<20)); len(calls) != 65 {
		t.Error(len(calls))
	}
}
