// Package bundle reads and writes syzkaller-rust's target bundles: calls with their types, as JSON.
package bundle

import (
	"encoding/json"
	"fmt"
)

const formatVersion = 1

// Bundle is a whole file.
type Bundle struct {
	header
	Summary  Summary `json:"export_summary"`
	Syscalls []call  `json:"syscalls"`
}

type header struct {
	FormatVersion int `json:"format_version"`
	Source        struct {
		Kind     string `json:"kind"`
		OS       string `json:"os"`
		Arch     string `json:"arch"`
		Revision string `json:"syzkaller_git_revision"`
	} `json:"source"`
}

// Summary says which calls the format could not hold.
type Summary struct {
	Total    int    `json:"total_syscalls"`
	Exported int    `json:"exported_syscalls"`
	Skipped  int    `json:"skipped_syscalls"`
	Reasons  []Skip `json:"skip_reasons"`
}

// Skip is one reason to leave calls out.
type Skip struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

type call struct {
	Name     string   `json:"name"`
	ID       int      `json:"id"`
	ArgNames []string `json:"arg_names"`
	Args     []typ    `json:"args"`
	Ret      typ      `json:"ret"`
	Attrs    attrs    `json:"attrs"`
}

type attrs struct {
	AutomaticHelper bool    `json:"automatic_helper"`
	NoGenerate      bool    `json:"no_generate"`
	Disabled        bool    `json:"disabled"`
	IgnoreReturn    bool    `json:"ignore_return"`
	BreaksReturns   bool    `json:"breaks_returns"`
	NoMinimize      bool    `json:"no_minimize"`
	NoSquash        bool    `json:"no_squash"`
	RemoteCover     bool    `json:"remote_cover"`
	Snapshot        bool    `json:"snapshot"`
	KFuzzTest       bool    `json:"kfuzz_test"`
	Timeout         *uint16 `json:"timeout_ms"`
	ProgTimeout     *uint16 `json:"prog_timeout_ms"`
	Fsck            *string `json:"fsck_command"`
}

// typ is a bare word, or an object with one key.
type typ struct {
	word string
	kinds
}

type kinds struct {
	Const            *constant  `json:",omitempty"`
	Proc             *proc      `json:",omitempty"`
	Resource         *resource  `json:",omitempty"`
	OptionalResource *resource  `json:",omitempty"`
	Ptr              *pointer   `json:",omitempty"`
	Array            *array     `json:",omitempty"`
	Vma              *vma       `json:",omitempty"`
	Buffer           *buffer    `json:",omitempty"`
	String           *text      `json:",omitempty"`
	Struct           *aggregate `json:",omitempty"`
	Union            *aggregate `json:",omitempty"`
	Len              *length    `json:",omitempty"`
}

func (t typ) MarshalJSON() ([]byte, error) {
	if t.word != "" {
		return json.Marshal(t.word)
	}
	return json.Marshal(t.kinds)
}

func (t *typ) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.word)
	}
	return json.Unmarshal(data, &t.kinds)
}

// integer is what all integer types have. In a run of bitfields the last has the size of the whole run.
type integer struct {
	Size   uint64 `json:"size"`
	Endian string `json:"endian"`
}

type constant struct {
	integer
	Values   []uint64   `json:"values"`
	Range    *[2]uint64 `json:"range"`
	AllowAny bool       `json:"allow_any"`
	Bits     *uint64    `json:"bitfield_bits"`
}

type proc struct {
	integer
	Start   uint64 `json:"values_start"`
	PerProc uint64 `json:"values_per_proc"`
}

type resource struct {
	Kind    string   `json:"kind"`
	Size    uint64   `json:"size"`
	Values  []uint64 `json:"values"`
	Lineage []string `json:"lineage"`
}

type pointer struct {
	Inner    typ    `json:"inner"`
	Dir      string `json:"dir"`
	Optional bool   `json:"optional"`
}

type array struct {
	Inner typ    `json:"inner"`
	Min   uint64 `json:"min_len"`
	Max   uint64 `json:"max_len"`
}

type vma struct {
	Min      uint64 `json:"min_pages"`
	Max      uint64 `json:"max_pages"`
	Optional bool   `json:"optional"`
}

type buffer struct {
	Min uint64 `json:"min_size"`
	Max uint64 `json:"max_size"`
	Dir string `json:"dir"`
}

type text struct {
	// Values holds bytes, which a []byte would write as base64.
	Values   [][]uint16 `json:"values"`
	NoZero   bool       `json:"noz"`
	Size     *uint64    `json:"fixed_len"`
	Filename bool       `json:"filename"`
}

type aggregate struct {
	Name    *string   `json:"type_name"`
	Fields  []typ     `json:"fields"`
	Names   []string  `json:"field_names"`
	Dirs    []*string `json:"field_dirs"`
	Size    uint64    `json:"size"`
	Varlen  bool      `json:"varlen"`
	Packed  bool      `json:"packed"`
	Align   *uint64   `json:"align"`
	Overlay *int      `json:"overlay_start,omitempty"`
}

type length struct {
	integer
	Target struct {
		// Root is "Current", {"Arg": name}, {"Type": name} or {"Parent": levels}.
		Root   any      `json:"root"`
		Fields []string `json:"fields"`
	} `json:"target"`
	Kind  string  `json:"kind"`
	Scale uint64  `json:"scale"`
	Bits  *uint64 `json:"bitfield_bits"`
}

// The format has no unbounded sizes, so these stand for them.
const anyBufferSize, anyArrayLen = 4096, 10

// The names of prog.Dir's and prog.LenKind's values, in order.
var dirNames, lenKindNames = []string{"In", "Out", "InOut"}, []string{"Auto", "Bytes", "Offset"}

// refusal is what reading and writing a type panic with, which spares each step an error check.
type refusal string

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
