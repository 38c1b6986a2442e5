package ioctls

import (
	"cmp"
	"context"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
)

// question asks the compiler for the value of an expression, or for the type that it points to.
type question struct {
	expression string
	isType     bool
}

// answers leaves out the questions that do not compile.
type answers struct {
	values map[string]uint64
	types  map[string]dwarf.Type
	// complaints says why each of those has no value.
	complaints map[string]string
}

// argumentTypes makes each command a pointer to its argument, through whatever macros wrap it.
const argumentTypes = `
#undef _IOR
#undef _IOW
#undef _IOWR
#undef _IOR_BAD
#undef _IOW_BAD
#undef _IOWR_BAD
#define _IOR(kind, number, argument) ((__typeof__(argument) *)0)
#define _IOW _IOR
#define _IOWR _IOR
#define _IOR_BAD _IOR
#define _IOW_BAD _IOR
#define _IOWR_BAD _IOR
`

const probePrefix = "longtail_probe_"

// Each question has a line of its own, so errors say which one failed.
var failedQuestion = regexp.MustCompile(`(?m)^questions:(\d+):\d+: error: (.*)`)

func probeText(questions []question) string {
	var values, types strings.Builder
	for i, q := range questions {
		if q.isType {
			fmt.Fprintf(&types, "#line %d \"questions\"\n__typeof__(%s) %s%d;\n", i+1, q.expression, probePrefix, i)
		} else {
			fmt.Fprintf(&values,
				"#line %d \"questions\"\nconst unsigned long long %s%d __attribute__((section(\"longtail\"))) = (%s);\n", i+1, probePrefix, i, q.expression)
		}
	}
	return values.String() + argumentTypes + types.String()
}

func (c *compiler) ask(ctx context.Context, questions []question) (answers, error) {
	complaints := map[string]string{}
	for {
		object, err := c.run(ctx, probeText(questions), "-c", "-fmax-errors=1000")
		if err == nil {
			return readAnswers(object, questions, complaints)
		}
		refusal, ok := errors.AsType[rejection](err)
		if !ok {
			return answers{}, err
		}
		failed := map[question]bool{}
		for _, match := range failedQuestion.FindAllStringSubmatch(refusal.complaints, -1) {
			if line, _ := strconv.Atoi(match[1]); line >= 1 && line <= len(questions) {
				q := questions[line-1]
				failed[q] = true
				if !q.isType {
					complaints[q.expression] = cmp.Or(complaints[q.expression], diag.Printable(match[2]))
				}
			}
		}
		if len(failed) == 0 {
			return answers{}, err
		}
		questions = slices.DeleteFunc(questions, func(q question) bool { return failed[q] })
	}
}

func readAnswers(object string, questions []question, complaints map[string]string) (answers, error) {
	a := answers{map[string]uint64{}, map[string]dwarf.Type{}, complaints}
	file, err := elf.Open(object)
	if err != nil {
		return a, err
	}
	defer file.Close()
	asked := map[string]question{}
	for i, q := range questions {
		asked[fmt.Sprint(probePrefix, i)] = q
	}
	return a, errors.Join(a.readValues(file, asked), a.readTypes(file, asked))
}

func (a answers) readValues(file *elf.File, asked map[string]question) error {
	section := file.Section("longtail")
	if section == nil {
		return nil
	}
	data, err := section.Data()
	if err != nil {
		return err
	}
	symbols, err := file.Symbols()
	for _, symbol := range symbols {
		if q, ok := asked[symbol.Name]; ok && !q.isType && symbol.Value+8 <= uint64(len(data)) {
			a.values[q.expression] = file.ByteOrder.Uint64(data[symbol.Value:])
		}
	}
	return err
}

func (a answers) readTypes(file *elf.File, asked map[string]question) error {
	if file.Section(".debug_info") == nil {
		return nil
	}
	data, err := file.DWARF()
	if err != nil {
		return err
	}
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		if entry == nil {
			return err
		}
		if entry.Tag != dwarf.TagCompileUnit {
			reader.SkipChildren()
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		offset, typed := entry.Val(dwarf.AttrType).(dwarf.Offset)
		if q := asked[name]; q.isType && typed && entry.Tag == dwarf.TagVariable {
			t, err := data.Type(offset)
			if err != nil {
				return fmt.Errorf("reading the type of %s: %w", q.expression, err)
			}
			if pointer, ok := bare(t).(*dwarf.PtrType); ok {
				a.types[q.expression] = pointer.Type
			}
		}
	}
}

// bare returns a type without its typedefs and qualifiers.
func bare(t dwarf.Type) dwarf.Type {
	for {
		switch wrapper := t.(type) {
		case *dwarf.TypedefType:
			t = wrapper.Type
		case *dwarf.QualType:
			t = wrapper.Type
		default:
			return t
		}
	}
}
