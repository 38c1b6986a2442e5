package kernel

import "strings"

// plainName drops a suffix such as ".isra.0", which varies with the compiler.
func (f function) plainName() string {
	name, _, _ := strings.Cut(f.Name, ".")
	return name
}

// FunctionNames returns the set of the functions that have code of their own.
func (s *Symbols) FunctionNames() map[string]bool {
	names := make(map[string]bool, len(s.functions))
	for _, f := range s.functions {
		names[f.plainName()] = true
	}
	return names
}

// FunctionAt names the function that a return address is in, or returns "".
func (s *Symbols) FunctionAt(address uint64) string {
	if f := s.before(address); f != nil {
		return f.plainName()
	}
	return ""
}
