package exec

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"
)

// NoAnswer stands for the errno of a request whose answer was not seen. It lies above the kernel's.
const NoAnswer = 4096

// ErrnoName returns an errno's name, or its number if it has none.
func ErrnoName(errno int) string {
	switch errno {
	case NoAnswer:
		return "no answer"
	case int(unix.EOPNOTSUPP):
		// The kernel's source never uses its other name, ENOTSUP.
		return "EOPNOTSUPP"
	}
	return cmp.Or(unix.ErrnoName(unix.Errno(errno)), strconv.Itoa(errno))
}
