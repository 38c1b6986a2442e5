package syzlang

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

func callName(d *decl) string {
	name, _, _ := strings.Cut(d.name, "$")
	return name
}

// widths holds the sizes of a call's arguments, where some variant states them with a plain integer.
type widths = [prog.MaxArgs]uint64

// argumentWidths gives the variants of a call one set of widths. As in syzkaller, a generated
// variant shares them only if a written one comes before it.
func (c *compiler) argumentWidths() map[*decl]*widths {
	byDecl, written := map[*decl]*widths{}, map[string]*widths{}
	for _, f := range c.files {
		for _, d := range f.decls {
			if d.kind != declCall || !f.supports(c.arch.Name) {
				continue
			}
			byDecl[d] = cmp.Or(written[callName(d)], new(widths))
			if !f.automatic {
				written[callName(d)] = byDecl[d]
			}
			c.try(func() {
				for i, arg := range d.fields[:min(len(d.fields), prog.MaxArgs)] {
					n := c.expandAliases(arg.typ)
					if _, isInt := intSizes[n.text]; isInt && n.kind == nodeName {
						byDecl[d][i] = c.baseInt(n).Size
					}
				}
			})
		}
	}
	return byDecl
}

func (c *compiler) call(d *decl, sizes *widths) *prog.Syscall {
	call := &prog.Syscall{Name: d.name, CallName: callName(d), File: d.file.stem(), Path: d.file.name}
	call.Pseudo = strings.HasPrefix(d.name, "syz_")
	if !call.Pseudo {
		call.NR = c.constant(&node{pos: d.pos, text: "__NR_" + call.CallName})
	}
	if len(d.fields) > prog.MaxArgs {
		panic(d.errorf("", "a call has at most %d arguments", prog.MaxArgs))
	}
	checkFieldNames(d)
	for i, arg := range d.fields {
		t := c.typeOf(arg.typ, cmp.Or(sizes[i], c.arch.PtrSize))
		if !fitsRegister(t) {
			panic(arg.typ.errorf("pass it by pointer, as in ptr[in, type]",
				"%s cannot be an argument of a call", arg.typ.text))
		}
		call.Args = append(call.Args, prog.Field{Name: arg.name, Type: t})
	}
	if d.typ != nil {
		var ok bool
		call.Ret, ok = c.typeOf(d.typ, c.arch.PtrSize).(*prog.ResourceType)
		if !ok {
			panic(d.typ.errorf("leave it out, or declare a resource", "a call can return only a resource"))
		}
	}
	call.Attrs.Automatic = d.file.automatic
	for _, attr := range d.attrs {
		c.callAttribute(&call.Attrs, attr)
	}
	return call
}

func fitsRegister(t prog.Type) bool {
	switch t := t.(type) {
	case *prog.PtrType, *prog.VmaType:
		return true
	case prog.Scalar:
		return t.Int().BitLength == 0 && t.Int().Format <= prog.FormatBigEndian
	}
	return false
}

func checkFieldNames(d *decl) {
	seen := make(map[string]bool, len(d.fields))
	for _, f := range d.fields {
		if f.name == prog.PathParent || f.name == prog.PathSyscall {
			panic(f.errorf("choose another name", "%s is reserved for paths", f.name))
		}
		if seen[f.name] {
			panic(f.errorf("choose another name", "%s has two fields named %s", d.name, f.name))
		}
		seen[f.name] = true
	}
}

func (c *compiler) callAttribute(a *prog.CallAttrs, n *node) {
	places := map[string]any{
		"timeout": &a.Timeout, "prog_timeout": &a.ProgTimeout, "fsck": &a.Fsck, "filesystem": &a.Filesystem,
		"disabled": &a.Disabled, "ignore_return": &a.IgnoreReturn, "breaks_returns": &a.BreaksReturns,
		"no_generate": &a.NoGenerate, "no_minimize": &a.NoMinimize, "no_squash": &a.NoSquash,
		"remote_cover": &a.RemoteCover, "snapshot": &a.Snapshot, "kfuzz_test": &a.KFuzzTest,
		"automatic": &a.Automatic, "automatic_helper": &a.AutomaticHelper,
	}
	switch place := places[n.text].(type) {
	case *bool:
		*place = true
	case *string:
		*place = onlyArgument(n).text
	case *time.Duration:
		*place = time.Duration(min(c.constant(onlyArgument(n)), maxTimeoutMillis)) * time.Millisecond
	default:
		unknownAttribute(n, slices.Collect(maps.Keys(places))...)
	}
}

const maxTimeoutMillis = 600_000

func onlyArgument(n *node) *node {
	if len(n.args) != 1 {
		panic(n.errorf("write "+n.text+"[value]", "%s takes one argument", n.text))
	}
	return n.args[0]
}

func unknownAttribute(n *node, known ...string) {
	slices.Sort(known)
	hint := diag.DidYouMean(n.text, slices.Values(known))
	if hint == "" {
		hint = "the choices here are " + strings.Join(known, ", ")
	}
	panic(n.errorf(hint, "unknown attribute %q", n.text))
}
