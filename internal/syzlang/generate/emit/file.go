// Package emit writes syzlang. Text from an input reaches a file only through Ident, Quote or
// Comment, so it can never be read as a declaration.
package emit

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// File is one description file in the making. Each of its names holds the file's own, so it
// compiles beside any other.
type File struct {
	// Name is the file's name without ".txt".
	Name string
	// Calls counts the calls, and Syscalls names what they are variants of.
	Calls    int
	Syscalls []string
	// Notes says what was guessed or left out.
	Notes []string

	head, calls, types strings.Builder
	typeNames          Scope
	callNames          map[string]Scope
	declared           map[string]string
}

// NewFile starts the description of a driver or a family.
func NewFile(subject string) *File {
	return &File{
		Name: Ident("gen_" + subject), typeNames: Scope{}, callNames: map[string]Scope{}, declared: map[string]string{},
	}
}

// Text returns the syzlang.
func (f *File) Text() string { return f.head.String() + "\n" + f.calls.String() + f.types.String() }

// Notef adds a note, unless the file has it already.
func (f *File) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// Headf adds a line above the calls.
func (f *File) Headf(format string, args ...any) { fmt.Fprintf(&f.head, format+"\n", args...) }

// TypeName returns a new name for a type, a resource or a set.
func (f *File) TypeName(base string) string { return f.typeNames.Unique(base) + "$" + f.Name }

// Once returns the name of the declaration that key stands for, and calls declare the first time.
// syzkaller refuses unused declarations, so each is made by its first use.
func (f *File) Once(key, base string, declare func(name string)) string {
	if f.declared[key] == "" {
		f.declared[key] = f.TypeName(base)
		declare(f.declared[key])
	}
	return f.declared[key]
}

// Resource declares a resource and returns its name. Kind is its base and special values: "[int32]: -1".
func (f *File) Resource(base, kind string) string {
	return f.Once("resource "+base, base, func(name string) { f.Headf("resource %s%s", name, kind) })
}

// Call adds a variant of a system call. The attribute automatic marks it as generated, and
// automatic_helper keeps it enabled in a run that has not asked for generated calls.
func (f *File) Call(syscall, variant, result string, args ...string) {
	if f.callNames[syscall] == nil {
		f.callNames[syscall], f.Syscalls = Scope{}, append(f.Syscalls, syscall)
	}
	name := f.Name
	if variant != "" {
		name += "_" + f.callNames[syscall].Unique(variant)
	}
	if result != "" {
		result += " "
	}
	fmt.Fprintf(&f.calls, "%s$%s(%s) %s(automatic, automatic_helper)\n", syscall, name,
		strings.Join(args, ", "), result)
	f.Calls++
}

// Field is a field of a struct, or an option of a union.
type Field struct{ Name, Type string }

// Fields pairs names with types.
func Fields(pairs ...string) (fields []Field) {
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, Field{pair[0], pair[1]})
	}
	return fields
}

// Struct declares a struct, or a template if the name has parameters.
func (f *File) Struct(name string, fields []Field, attrs ...string) {
	f.aggregate(name, "{", "}", fields, attrs)
}

// Union declares a union.
func (f *File) Union(name string, options []Field, attrs ...string) {
	f.aggregate(name, "[", "]", options, attrs)
}

func (f *File) aggregate(name, opening, closing string, fields []Field, attrs []string) {
	if strings.HasSuffix(name, "]") {
		name = "type " + name
	}
	if len(fields) == 0 {
		fields = Fields("empty", "void")
	}
	fmt.Fprintf(&f.types, "\n%s %s\n", name, opening)
	columns := tabwriter.NewWriter(&f.types, 0, 8, 1, '\t', 0)
	for _, field := range fields {
		fmt.Fprintf(columns, "\t%s\t%s\n", field.Name, field.Type)
	}
	_ = columns.Flush() // a Builder never fails
	if len(attrs) > 0 {
		closing += " [" + strings.Join(attrs, ", ") + "]"
	}
	f.types.WriteString(closing + "\n")
}

// Constant is a named number.
type Constant struct {
	Name  string
	Value uint64
}

// Set declares a set of numbers, once for each key, and returns its name. The numbers are spelt
// out, so that they need no .const file and cannot disagree with one.
func (f *File) Set(key, base string, members []Constant) string {
	return f.Once("set "+key, base, func(name string) {
		var names, values []string
		// syzkaller refuses a set that only repeats one value.
		seen := map[uint64]bool{}
		for _, member := range members {
			if !seen[member.Value] {
				names = append(names, member.Name)
				values = append(values, fmt.Sprintf("%#x", member.Value))
				seen[member.Value] = true
			}
		}
		fmt.Fprintf(&f.types, "\n%s\n%s = %s\n", Comment(strings.Join(names, ", ")), name, strings.Join(values, ", "))
	})
}

// Strings returns the type of a string that is one of the values.
func (f *File) Strings(base string, values ...string) string {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, Quote(value))
	}
	list := strings.Join(quoted, ", ")
	if len(values) > 1 {
		list = f.Once("strings "+list, base, func(name string) { fmt.Fprintf(&f.types, "\n%s = %s\n", name, list) })
	}
	return "string[" + list + "]"
}

// Zeros returns the type of so many bytes of padding.
func Zeros(size int64) string { return fmt.Sprintf("array[const[0, int8], %d]", size) }
