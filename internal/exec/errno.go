package exec

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"
)

// These stand for errnos, and lie above the kernel's.
const (
	// NoAnswer is that of a request whose answer was not seen.
	NoAnswer = 4096 + iota
	// OtherCommand is that of a variant of a call such as ioctl that has succeeded with a command not its own.
	OtherCommand
)

// ErrnoName returns an errno's name, or its number if it has none.
func ErrnoName(errno int) string {
	switch errno {
	case NoAnswer:
		return "no answer"
	case OtherCommand:
		return "another command"
	case int(unix.EOPNOTSUPP):
		// The kernel's source never uses its other name, ENOTSUP.
		return "EOPNOTSUPP"
	}
	return cmp.Or(unix.ErrnoName(unix.Errno(errno)), strconv.Itoa(errno))
}
