package exec

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrnoName returns an errno's name, or its number if it has none.
func ErrnoName(errno int) string {
	if errno == int(unix.EOPNOTSUPP) {
		// The kernel's source never uses its other name, ENOTSUP.
		return "EOPNOTSUPP"
	}
	return cmp.Or(unix.ErrnoName(unix.Errno(errno)), strconv.Itoa(errno))
}
