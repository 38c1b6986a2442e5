package descriptions

import (
	"maps"
	"slices"
	"strings"
)

const (
	unixPair = "socketpair$unix close "
	inetUDP  = "socket$inet_udp bind$inet connect$inet close "
	inetTCP  = "socket$inet_tcp bind$inet listen connect$inet accept4$inet_tcp close "
)

// subsets gives the calls of syzkaller-rust's targets, as patterns of path.Match.
var subsets = map[string]string{
	"core": "accept bind close connect dup3 eventfd2 fstat getcwd getegid geteuid getgid getpgid getpid getsockopt gettid getuid " +
		"ioctl listen lseek madvise mkdirat mmap mprotect mremap msync munmap newfstatat openat pipe2 pread64 pwrite64 read recvmsg " +
		"sendmmsg sendmsg setpgid setsockopt socket socketpair write writev",
	"file":           "openat$create close read write readv writev pread64 pwrite64 preadv pwritev lseek ftruncate fsync",
	"path-info":      "openat$create close mkdirat symlinkat readlinkat newfstatat statx fstat statfs faccessat getcwd",
	"dirent":         "openat$cwd openat$dir openat$create close mkdirat unlinkat renameat getdents getdents64 lseek",
	"pipe-io":        "pipe2 close read$pipe write$pipe readv writev dup3",
	"pipe-fionread":  "pipe2 close read$pipe write$pipe ioctl$FIONREAD",
	"msg-io":         unixPair + "sendmsg$unix_connected sendmsg sendmmsg",
	"recvmsg-io":     unixPair + "sendmsg$unix_connected recvmsg",
	"recvmmsg-io":    unixPair + "sendmsg$unix_connected sendmmsg recvmmsg",
	"dgram-io":       inetUDP + "sendto$inet sendto$connected recvfrom",
	"socket":         inetUDP + inetTCP + "socket$inet shutdown getsockname getpeername",
	"socket-io":      inetUDP + inetTCP + "sendto$inet sendto$connected recvfrom",
	"accept-connect": inetTCP + "socket$unix bind$unix connect$unix accept4$unix accept",
	"sockopt-buf":    inetUDP + inetTCP + "setsockopt$socket_number setsockopt$socket_switch getsockopt$socket",
	"sock-ifreq":     "socket$inet_udp close ioctl$interface_query ioctl$SIOCGIFNAME",
	"sock-ifconf":    "socket$inet_udp close ioctl$SIOCGIFCONF",
	"sock-ethtool":   "socket$inet_udp close ioctl$ETHTOOL_*",
	"image":          "memfd_create close write$partition_table openat$loop ioctl$LOOP_* ioctl$block_* read",
	"mm":             "mmap$anonymous munmap mremap mprotect madvise msync mincore mlock munlock",
	"process":        "getpid getppid gettid getpgid getsid setpgid getuid geteuid getgid getegid getpriority getrusage",
	"socket-io-stress": unixPair + inetUDP + inetTCP +
		"sendto$inet sendto$connected sendmsg$inet sendmsg$unix_connected sendmmsg recvfrom recvmsg recvmmsg shutdown setsockopt$socket_* poll",
}

// Subset returns the patterns of a named selection of the built-in calls, or nil.
func Subset(name string) []string {
	if subsets[name] == "" {
		return nil
	}
	return strings.Fields(subsets[name])
}

// SubsetNames returns the names of all subsets, sorted.
func SubsetNames() []string { return slices.Sorted(maps.Keys(subsets)) }

// SmokeSuite returns the subsets that smoke-suite runs by default.
func SmokeSuite() []string {
	return slices.DeleteFunc(SubsetNames(), func(name string) bool {
		return name == "core" || name == "socket-io-stress"
	})
}
