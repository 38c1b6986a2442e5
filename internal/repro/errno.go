package repro

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// errnoClass says what an errno suggests of the kernel. A lower one means that the call came further.
type errnoClass int

const (
	succeeded errnoClass = iota
	// rejected is how a new check turns a bad request down.
	rejected
	// lacking is for a device, a right or a resource that is not there. A fix may say so too.
	lacking
	// unsupported is for a request that the kernel does not know.
	unsupported
)

// errNotSupported is the kernel's own ENOTSUPP, which leaks out of some calls.
const errNotSupported = unix.Errno(524)

var (
	unsupportedErrnos = []unix.Errno{
		unix.ENOSYS, unix.ENOTTY, unix.ENOPROTOOPT, unix.EAFNOSUPPORT, unix.EPFNOSUPPORT, unix.EPROTONOSUPPORT,
		unix.ESOCKTNOSUPPORT, unix.ENOPKG,
	}
	lackingErrnos = []unix.Errno{
		unix.ENOENT, unix.ENODEV, unix.ENXIO, unix.EBADF, unix.ENOTSOCK, unix.ENOTDIR, unix.ESRCH, unix.ENOKEY,
		unix.ENOMEDIUM, unix.EOPNOTSUPP, errNotSupported,
		unix.EPERM, unix.EACCES, unix.EROFS,
		unix.ENOMEM, unix.ENOSPC, unix.EDQUOT, unix.EMFILE, unix.ENFILE, unix.EINTR, unix.ETIMEDOUT,
		unix.ENETDOWN, unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EADDRNOTAVAIL,
	}
)

func classOf(errno int) errnoClass {
	switch {
	case errno == 0:
		return succeeded
	case slices.Contains(unsupportedErrnos, unix.Errno(errno)):
		return unsupported
	case slices.Contains(lackingErrnos, unix.Errno(errno)):
		return lacking
	}
	return rejected
}

func errnoName(errno int) string {
	if errno == 0 {
		return "ok"
	}
	if name := unix.ErrnoName(unix.Errno(errno)); name != "" {
		return name
	}
	return fmt.Sprint("E", errno)
}
