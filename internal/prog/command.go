package prog

import "slices"

// commandArgs gives the argument by which each of these calls is told what to do.
var commandArgs = map[string]int{
	"arch_prctl": 0, "bpf": 0, "fcntl": 1, "getsockopt": 2, "io_uring_register": 1, "ioctl": 1, "keyctl": 0,
	"prctl": 0, "ptrace": 0, "setsockopt": 2,
}

// HasOtherCommand reports whether a variant's command is none of those in its description, as after a hint.
// What the kernel then does says nothing of that variant.
func (c *Call) HasOtherCommand() bool {
	index, ok := commandArgs[c.Meta.CallName]
	if !ok || c.Meta.Name == c.Meta.CallName || index >= len(c.Args) {
		return false
	}
	command := c.Args[index]
	switch t := command.Type.(type) {
	case *ConstType:
		return t.Truncate(command.Val) != t.Truncate(t.Value)
	case *IntType:
		return t.Ranged && command.Val-t.Min > t.Max-t.Min
	case *FlagsType:
		// Commands that happen to share no bit still do not combine.
		isOwn := func(value uint64) bool { return t.Truncate(value) == t.Truncate(command.Val) }
		return !slices.ContainsFunc(t.Values, isOwn)
	}
	return false
}
