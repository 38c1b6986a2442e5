package ioctls

import (
	"cmp"
	"slices"
	"strings"
)

// A command may return a descriptor with commands of its own, as KVM_CREATE_VM does. Such a kind of
// descriptor goes by the name of its file operations.

// ioctlHandlers gives the source's function that takes the commands of each of its file operations.
func (s *source) ioctlHandlers() map[string]*function {
	handlers := map[string]*function{}
	for i, t := range s.own {
		if t != "file_operations" || s.own.at(i+2) != "=" {
			continue
		}
		initializer, _ := s.own.group(i + 3)
		s.spend(initializer)
		for _, value := range initializer.split() {
			if f := s.functions[value.at(3)]; value.at(1) == "unlocked_ioctl" && f != nil {
				handlers[s.own[i+1]] = f
			}
		}
	}
	return handlers
}

// A descriptor is made in a command's case, in its helper, or in a helper of that.
const makerDepth = 3

// kindMadeBy returns the file operations that some code gives to a new anonymous file, or "".
func (s *source) kindMadeBy(code tokens, depth int) string {
	s.spend(code)
	for i, name := range code {
		args := code.call(i)
		if strings.HasPrefix(name, "anon_inode_") && len(args) > 1 && s.fileOperations[args[1].at(1)] != nil {
			return args[1][1]
		}
		if f := s.functions[name]; f != nil && args != nil && f.dispatch == nil && depth < makerDepth {
			if kind := s.kindMadeBy(f.body, depth+1); kind != "" {
				return kind
			}
		}
	}
	return ""
}

// takers adds a handler to names, and the functions that it passes commands to. Those may be another file's.
func (s *source) takers(names []string, name string) []string {
	names = append(names, name)
	f := s.functions[name]
	if f == nil {
		return names
	}
	s.spend(f.body)
	for i, callee := range f.body {
		isCommand := func(arg tokens) bool { return len(arg) == 1 && arg[0] == f.param(1) }
		if slices.ContainsFunc(f.body.call(i), isCommand) && !slices.Contains(names, callee) {
			names = s.takers(names, callee)
		}
	}
	return names
}

// Returns reports whether one of the commands returns a descriptor that has commands of its own.
func (d *Driver) Returns() bool { return slices.ContainsFunc(d.commands, d.returns) }

// A command that writes to its argument leaves the descriptor there.
func (d *Driver) returns(c *command) bool { return c.makes != "" && !c.out && !d.givesBack(c) }

// declareReturned gives each kind of returned descriptor a resource, and notes the functions that take it.
func (w *describer) declareReturned() {
	for _, c := range w.commands {
		if _, compiles := w.values[c.expression]; !compiles || !w.returns(c) {
			continue
		}
		for _, name := range w.source.takers(nil, w.source.fileOperations[c.makes].name) {
			w.Takers[name] = w.resultOf(c)
		}
	}
}

// resultOf returns the resource that a command returns, or "".
func (w *describer) resultOf(c *command) string {
	if !w.returns(c) {
		return ""
	}
	return w.out.Resource(strings.TrimSuffix(c.makes, "_fops"), "["+w.baseDescriptor()+"]")
}

// descriptorsOf returns the resources that a command can be given to.
func (w *describer) descriptorsOf(c *command) (resources []string) {
	for _, name := range c.dispatchers {
		if resource := cmp.Or(w.Takers[name], w.device); !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	if resources == nil {
		return []string{w.device}
	}
	return resources
}
