package prog

// Dir says which way a value travels between the program and the kernel.
type Dir uint8

// Directions, seen from the kernel: it reads DirIn values and writes DirOut ones.
const (
	DirIn Dir = iota
	DirOut
	DirInOut
)

// Format is how an integer is laid down in memory. The values are those of the exec encoding.
type Format uint8

// Integer formats. The text formats come from fmt[...] and have fixed sizes: 20, 18 and 23 bytes.
const (
	FormatNative Format = iota
	FormatBigEndian
	FormatDecimal
	FormatHex
	FormatOctal
)

// Type is one of the *...Type structs of this file. Types are immutable once a Target holds them,
// are shared between calls, and may be recursive.
type Type interface {
	Common() *TypeCommon
}

// TypeCommon holds what every type has.
type TypeCommon struct {
	// Name is a declared name with its template arguments, or a built-in one such as "int32" or "ptr".
	Name string
	// Size is in bytes. For a Varlen struct it covers the fixed-size fields; for other Varlen types it is 0.
	Size     uint64
	Align    uint64
	Varlen   bool
	Optional bool
}

// Common implements Type.
func (t *TypeCommon) Common() *TypeCommon { return t }

// Scalar is a type whose value is one integer.
type Scalar interface {
	Type
	Int() *IntCommon
}

// IntCommon holds what every scalar has. For a bitfield, Size is that of its storage unit.
type IntCommon struct {
	TypeCommon
	Format Format
	// BitLength is 0 unless this is a bitfield; BitOffset counts from the unit's lowest bit.
	BitOffset, BitLength uint64
}

// Int implements Scalar.
func (t *IntCommon) Int() *IntCommon { return t }

// Bits returns the number of bits that a value can have.
func (t *IntCommon) Bits() uint64 {
	if t.BitLength != 0 {
		return t.BitLength
	}
	return min(t.Size, 8) * 8
}

// Truncate drops the bits of value that do not fit.
func (t *IntCommon) Truncate(value uint64) uint64 { return value & (^uint64(0) >> (64 - t.Bits())) }

// IntType is intN, free or limited to Min..Max in steps of Step (0 means 1).
// Bounds are 64-bit two's complement, so a negative Min is above Max when read as unsigned.
type IntType struct {
	IntCommon
	Ranged         bool
	Min, Max, Step uint64
}

// ConstType is const[Value].
type ConstType struct {
	IntCommon
	Value uint64
	// Symbol is the name that the description gives the value, if any.
	Symbol string
}

// FlagsType is flags[Name]. Values is sorted, distinct and not empty.
type FlagsType struct {
	IntCommon
	Values []uint64
	// Symbols names those of the values that the description names.
	Symbols map[uint64]string
	// Bitmask is set when the non-zero values share no bit, so that any of them combine.
	Bitmask bool
}

// NewFlags returns the type of these values, which are sorted, distinct and not empty.
func NewFlags(base IntCommon, values []uint64) *FlagsType {
	t := &FlagsType{IntCommon: base, Values: values, Bitmask: true}
	var seen uint64
	for _, value := range values {
		t.Bitmask = t.Bitmask && seen&value == 0
		seen |= value
	}
	return t
}

// LenKind says what a LenType measures.
type LenKind uint8

// What a length measures.
const (
	LenElements LenKind = iota // len: elements of an array, bytes of anything else
	LenSize                    // bytesize, bytesizeN and bitsize, in units of UnitBits
	LenOffset                  // offsetof, in bytes
)

// LenType measures the value at Path.
type LenType struct {
	IntCommon
	Kind     LenKind
	UnitBits uint64
	Path     Path
}

// Path names another value of the same call, exactly as the description spells it. It starts at a
// sibling field, PathParent (repeatable), PathSyscall or the template name of an enclosing type.
type Path []string

// Special first elements of a Path.
const (
	PathParent  = "parent"
	PathSyscall = "syscall"
)

// ProcType is proc[Start, PerProc]: each proc of a guest has PerProc values of its own.
type ProcType struct {
	IntCommon
	Start, PerProc uint64
}

// CsumType is an Internet checksum over Target: PathParent or the name of an enclosing struct.
type CsumType struct {
	IntCommon
	Target string
	// Pseudo adds the IP pseudo-header for Protocol.
	Pseudo   bool
	Protocol uint64
}

// ResourceType is a use or, when it travels out, a source of a Resource.
type ResourceType struct {
	IntCommon
	Resource *Resource
}

// PtrType is ptr[ElemDir, Elem] or ptr64.
type PtrType struct {
	TypeCommon
	Elem    Type
	ElemDir Dir
}

// VmaType points at whole pages. MaxPages is 0 when any number will do.
type VmaType struct {
	TypeCommon
	MinPages, MaxPages uint64
}

// BufferKind says what the bytes of a BufferType mean.
type BufferKind uint8

// Kinds of bytes.
const (
	BufferBlob       BufferKind = iota // array[int8], and void as a blob of size 0
	BufferString                       // string, stringnoz and fixed arrays of one const
	BufferFilename                     // string[filename]
	BufferGlob                         // glob[Source]; see Target.SetGlobs
	BufferText                         // text[Source]
	BufferCompressed                   // compressed_image
)

// BufferType is a run of bytes.
type BufferType struct {
	TypeCommon
	Kind BufferKind
	// Ranged limits a blob to MinLen..MaxLen bytes.
	Ranged         bool
	MinLen, MaxLen uint64
	// Values lists a string's choices, each complete with its NUL and padding. Empty means any text.
	Values []string
	// NoZero marks stringnoz.
	NoZero bool
	// Source is the name of a string set, the pattern of a glob or the instruction set of text.
	Source string
}

// ArrayType is array[Elem], limited to MinLen..MaxLen elements when Ranged.
type ArrayType struct {
	TypeCommon
	Elem           Type
	Ranged         bool
	MinLen, MaxLen uint64
}

// Field is a struct field, a union option or a call argument. Padding has no Field.
type Field struct {
	Name string
	Type Type
	// Dir overrides the enclosing direction when HasDir is set. It is set on every field of a
	// struct with an overlay.
	Dir    Dir
	HasDir bool
	// Offset is where a struct field (for a bitfield, its storage unit) starts if every Varlen field
	// before it is empty; add their real sizes. It restarts from 0 at the overlay.
	Offset uint64
	// Cond, on a union option, must be non-zero for the option to be chosen.
	Cond *Expr
}

// StructType is a struct.
type StructType struct {
	TypeCommon
	Fields []Field
	// Overlay is the index of the out_overlay field, or 0 for none.
	Overlay int
	// AlignAttr is align[N], to which the size of a Varlen struct is rounded up; 0 for none.
	AlignAttr uint64
}

// UnionType is a union.
type UnionType struct {
	TypeCommon
	Fields []Field
	// Conditional marks the Varlen union that stands for a struct field with if[...]. Its options
	// are "value", which has the Cond, and "void", taken exactly when that Cond is 0. The paths of
	// that Cond start from the struct, as if this union were not there.
	Conditional bool
}

// DefaultOption returns the index of the first option or, if any has a condition, of the last.
func (t *UnionType) DefaultOption() int {
	if t.hasConditions() {
		return len(t.Fields) - 1
	}
	return 0
}

func (t *UnionType) hasConditions() bool {
	for i := range t.Fields {
		if t.Fields[i].Cond != nil {
			return true
		}
	}
	return false
}

// ExprOp is the operator of an Expr.
type ExprOp uint8

// Operators of conditions.
const (
	ExprConst    ExprOp = iota // Value
	ExprField                  // value[Path]
	ExprAnd                    // Left & Right
	ExprEqual                  // Left == Right
	ExprNotEqual               // Left != Right
	ExprOr                     // Left || Right
)

// Expr is the condition of a field.
type Expr struct {
	Op          ExprOp
	Value       uint64
	Path        Path
	Left, Right *Expr
}
