package ioctls

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// usage is what a driver's code does with a command's argument.
type usage struct {
	// handled is set once the command's case was found, and used if the argument is mentioned there.
	handled, used bool
	// shared is set if code that all commands pass through uses the argument.
	shared bool
	// escapes is set if the argument goes to code that is not in the input.
	escapes    bool
	descriptor bool
	pointer    bool
	in, out    bool
	// pointee is the C type that the code copies, or "".
	pointee string
	// dispatchers names the functions that have a case for the command.
	dispatchers []string
	// makes names the file operations of the descriptor that its case makes, or is "".
	makes string
}

// Functions of the kernel whose argument at some place is a descriptor, or an address in user space.
var (
	takesDescriptor = []string{
		"fget", "fget_raw", "fdget", "fdget_raw", "fdget_pos", "eventfd_fget", "eventfd_ctx_fdget", "dma_buf_get",
		"sockfd_lookup", "sync_file_get_fence", "get_net_ns_by_fd", "bpf_prog_get", "bpf_prog_get_type",
	}
	readsUser = map[string]int{
		"copy_from_user": 1, "__copy_from_user": 1, "get_user": 1, "__get_user": 1, "copy_struct_from_user": 2,
		"memdup_user": 0, "memdup_user_nul": 0, "strndup_user": 0, "strncpy_from_user": 1,
	}
	writesUser = map[string]int{
		"copy_to_user": 0, "__copy_to_user": 0, "put_user": 1, "__put_user": 1, "clear_user": 0,
	}
)

// tracer follows one argument through the functions of a source.
type tracer struct {
	*source
	*usage
	// visited bounds the work, and ends recursion.
	visited map[*function]bool
}

const maxTraced = 16

// variables holds the names by which a function knows the argument, each with the type that it
// is declared to point to: "" for an integer.
type variables map[string]string

func (v variables) mentionedIn(code tokens) bool {
	return slices.ContainsFunc(code, func(t string) bool { _, ok := v[t]; return ok })
}

// aliases returns a parameter and the variables that are set to it.
func (s *source) aliases(f *function, param int) variables {
	known := variables{f.param(param): pointedTo(f.params[param], len(f.params[param])-1)}
	s.spend(f.body)
	for i, t := range f.body {
		if t == "=" && isName(f.body.at(i-1)) && f.body[:i].member() == "" {
			if _, ok := known[f.body.statement(i+1).operand()]; ok {
				s.spend(f.body)
				// Only a local variable counts: its first mention declares it.
				name := f.body[i-1]
				if first := slices.Index(f.body, name); slices.Contains([]string{"*", ","}, f.body.at(first-1)) ||
					typeBefore(f.body, first) != "" {
					known[name] = pointedTo(f.body, first)
				}
			}
		}
	}
	return known
}

var qualifiers = []string{"__user", "const", "volatile", "__force"}

// typeBefore returns the type that ends just before i, such as "struct x" or "unsigned long".
func typeBefore(ts tokens, i int) string {
	var words []string
	for i--; isName(ts.at(i)) && ts[i] != "return" && ts[i] != "else"; i-- {
		if !slices.Contains(qualifiers, ts[i]) && ts[i] != "static" {
			words = slices.Insert(words, 0, ts[i])
		}
	}
	return strings.Join(words, " ")
}

// pointedTo returns T if the name at i is declared as T *name.
func pointedTo(ts tokens, i int) string {
	if ts.at(i-1) != "*" {
		return ""
	}
	return typeBefore(ts, i-1)
}

// typeOf returns the type of the object that "&x", a pointer x, or for get_user a plain x names.
func (s *source) typeOf(f *function, code, expression tokens) string {
	name := expression.at(len(expression) - 1)
	if len(expression) > 2 || !isName(name) {
		return ""
	}
	s.spend(f.body)
	// A case's own block comes first, since several may declare the same name.
	for _, scope := range slices.Concat([]tokens{code, f.body}, f.params) {
		if i := slices.Index(scope, name); i >= 0 && scope.at(i+1) != "[" {
			if found := cmp.Or(pointedTo(scope, i), typeBefore(scope, i)); found != "" {
				return found
			}
		}
	}
	return ""
}

func (t *tracer) pointsTo(pointee string) {
	t.pointer = true
	if t.pointee == "" && pointee != "void" {
		t.pointee = pointee
	}
}

// trace notes what a part of a function does with the variables.
func (t *tracer) trace(f *function, code tokens, known variables) {
	t.spend(code)
	for i, name := range code {
		if pointee, ok := known[name]; ok && code[:i+1].member() == "" {
			t.used = true
			if code.at(i-1) == ")" && code.at(i-2) == "*" {
				t.pointsTo(typeBefore(code, i-2))
			} else if pointee != "" {
				t.pointsTo(pointee)
			}
		} else if m := t.macros[name]; m != nil && m.own && known.mentionedIn(tokenize(m.body)) {
			t.used = true
			t.escapes = true
		} else if name == "=" && descriptorName.MatchString(code.at(i-1)) {
			_, assigned := known[code.statement(i+1).operand()]
			t.descriptor = t.descriptor || assigned
		}
	}
	for i, name := range code {
		args := code.call(i)
		for place, arg := range args {
			if _, ok := known[arg.operand()]; ok {
				t.pass(f, code, name, args, place)
			}
		}
	}
}

// pass notes that the argument is given to a function.
func (t *tracer) pass(f *function, code tokens, name string, args []tokens, place int) {
	from, reads := readsUser[name]
	to, writes := writesUser[name]
	callee := t.functions[name]
	switch {
	case slices.Contains(takesDescriptor, name):
		t.descriptor = true
	case reads && place == from || writes && place == to:
		t.in = t.in || reads
		t.out = t.out || writes
		other := args[0]
		if place == 0 {
			other = args[min(1, len(args)-1)]
		}
		t.pointer = true
		if strings.HasSuffix(name, "_user") && !strings.Contains(name, "dup") && !strings.HasPrefix(name, "str") {
			t.pointsTo(t.typeOf(f, code, other))
		}
	case callee == nil:
		// A macro, such as min or BIT, works on a number.
		t.escapes = t.escapes || t.macros[name] == nil && name != "u64_to_user_ptr" && mayTakeAddress(name, args)
	case place >= len(callee.params) || len(t.visited) >= maxTraced:
		t.escapes = true
	case !t.visited[callee]:
		t.visited[callee] = true
		// A callee with cases of its own is traced by itself.
		if callee.dispatch == nil || callee.dispatch.argument != place {
			t.trace(callee, callee.body, t.aliases(callee, place))
		}
	}
}

var passesOn = regexp.MustCompile(`ioctl|user|copy`)

// mayTakeAddress reports whether a function of the kernel's can take an integer for an address: it says so,
// or is given the command too. Others, such as make_kuid, take a number.
func mayTakeAddress(name string, args []tokens) bool {
	isCommand := func(arg tokens) bool { return len(arg) == 1 && commandName.MatchString(arg[0]) }
	return passesOn.MatchString(name) || slices.ContainsFunc(args, isCommand)
}

// copiedFirst returns the variables that code outside all cases fills from the argument, with their types.
func (s *source) copiedFirst(f *function, known variables) variables {
	copies, code := variables{}, f.dispatch.outside
	for i, name := range code {
		if args := code.call(i); name == "copy_from_user" && len(args) == 3 {
			if _, ok := known[args[1].operand()]; ok && s.typeOf(f, nil, args[0]) != "" {
				copies[args[0].at(len(args[0])-1)] = s.typeOf(f, nil, args[0])
			}
		}
	}
	return copies
}

// copiedTypes returns the structs that the code reads from user space anywhere.
func (s *source) copiedTypes() (types []string) {
	for _, f := range s.ordered {
		for i, t := range f.body {
			if t != "copy_from_user" || f.body.at(i+1) != "(" {
				continue
			}
			if cType := s.typeOf(f, nil, f.body.call(i)[0]); strings.HasPrefix(cType, "struct ") &&
				!slices.Contains(types, cType) {
				types = append(types, cType)
			}
		}
	}
	return types
}
