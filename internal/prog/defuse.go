package prog

import (
	"regexp"
	"slices"
)

// Values from the Linux ABI. They are spelt out here because descriptions need not name them.
const (
	ioctlFreeze   = 0xc0045877 // FIFREEZE
	ioctlThaw     = 0xc0045878 // FITHAW
	ioctlShutdown = 0x8004587d // FS_IOC_SHUTDOWN
	ioctlConsole  = 0x541d     // TIOCCONS
	ioctlSetUART  = 0x541f     // TIOCSSERIAL
	ioctlGetUART  = 0x541e     // TIOCGSERIAL
	ioctlSuspend  = 0x3301     // SNAPSHOT_FREEZE
	ioctlPowerOff = 0x3310     // SNAPSHOT_POWER_OFF
	ioctlGetFlags = 0x80086601 // FS_IOC_GETFLAGS

	modeTypeMask = 0o170000
	modeRegular  = 0o100000
	modeChar     = 0o020000
	modeBlock    = 0o060000
	deviceNull   = 0x103
	majorLoop    = 7

	mapFixed                                 = 0x10
	mremapMayMove                            = 1
	mremapFixed                              = 2
	ptraceTraceMe                            = 0
	syslogSizeUnread                         = 9
	archSetGS, archSetFS                     = 0x1001, 0x1002
	familyNetlink, socketRaw, netlinkGeneric = 16, 3, 16

	// FAN_OPEN_PERM, FAN_ACCESS_PERM, FAN_OPEN_EXEC_PERM and FAN_PRE_ACCESS.
	fanPermissions = 0x170000
	// FAN_EVENT_ON_CHILD and FAN_ONDIR.
	fanDirectoryEvents = 0x48000000
	// FAN_MARK_MOUNT and FAN_MARK_FILESYSTEM, which together make FAN_MARK_MNTNS.
	fanMarkWide       = 0x110
	fanMarkDontFollow = 0x4
	atCurrentDir      = 0xffffff9c

	// syzkaller's executor takes this exit status for its own failure.
	executorFailStatus = 67
)

var harmlessIoctls = map[uint32]uint64{
	ioctlFreeze: ioctlThaw, ioctlShutdown: ioctlGetFlags, ioctlConsole: ioctlGetUART, ioctlSetUART: ioctlGetUART,
	ioctlSuspend: ioctlThaw, ioctlPowerOff: ioctlThaw,
}

// These families work only in the first network namespace: AX.25, NET/ROM, X.25, ROSE, LLC,
// Bluetooth, IEEE 802.15.4 and NFC.
var firstNamespaceFamilies = []uint32{3, 6, 9, 11, 26, 31, 36, 39}

// defuse rewrites the arguments that would break the guest, or the executor, without showing a bug.
func (t *Target) defuse(c *Call) {
	// A scratch value stands in for arguments that a variant lacks or describes as something else.
	arg := func(i int) *uint64 {
		if i < len(c.Args) && formOf(c.Args[i].Type) == formNumber && c.Args[i].Source == nil {
			return &c.Args[i].Val
		}
		return new(uint64)
	}
	switch c.Meta.CallName {
	case "ioctl":
		if harmless, ok := harmlessIoctls[uint32(*arg(1))]; ok {
			*arg(1) = harmless
		}
	case "mknod":
		defuseDevice(arg(1), arg(2))
	case "mknodat":
		defuseDevice(arg(2), arg(3))
	case "mmap":
		// Addresses that the kernel picks differ between runs, and are out of the program's reach.
		// The Mali driver refuses any other.
		if c.Meta.Name != "mmap$bifrost" {
			*arg(3) |= mapFixed
		}
	case "mremap":
		if *arg(3)&mremapMayMove != 0 {
			*arg(3) |= mremapFixed
		}
	case "exit", "exit_group":
		if *arg(0)%128 == executorFailStatus {
			*arg(0) = 1
		}
	case "arch_prctl":
		// That register holds the executor's thread-local storage.
		if uint32(*arg(0)) == archSetFS {
			*arg(0) = archSetGS
		}
	case "syz_init_net_socket":
		// The first network namespace carries the connection to the host.
		if family := uint32(*arg(0)); family == familyNetlink {
			*arg(1), *arg(2) = socketRaw, netlinkGeneric
		} else if !slices.Contains(firstNamespaceFamilies, family) {
			*arg(0) = ^uint64(0)
		}
	case "ptrace":
		if *arg(0) == ptraceTraceMe {
			*arg(0) = ^uint64(0)
		}
	case "fanotify_mark":
		// Whoever opens a guarded file waits for the program's answer, the executor and the other procs too.
		isOwnFile := uint32(*arg(3)) == atCurrentDir && len(c.Args) > 4 && namesOwnFile(c.Args[4])
		if !isOwnFile || *arg(1)&fanMarkWide != 0 || *arg(2)&fanDirectoryEvents != 0 {
			*arg(2) &^= fanPermissions
		} else if *arg(2)&fanPermissions != 0 {
			*arg(1) |= fanMarkDontFollow
		}
	case "syslog":
		// Actions 6 to 8 silence the console, where crashes are seen.
		if action := uint32(*arg(0)); action >= 6 && action <= 8 {
			*arg(0) = syslogSizeUnread
		}
	}
}

var ownFile = regexp.MustCompile(`^(?:\./)?\w+\x00`)

// namesOwnFile reports whether a pointer leads to the name of a file in the working directory.
func namesOwnFile(path *Arg) bool {
	return len(path.Inner) == 1 && ownFile.Match([]byte(path.Inner[0].Data))
}

// defuseDevice keeps programs from raw memory, the console and the guest's disks.
func defuseDevice(mode, device *uint64) {
	switch kind := *mode & modeTypeMask; {
	case kind == modeChar && *device != deviceNull, kind == modeBlock && *device>>8 != majorLoop && *device >= 1<<8:
		*mode = *mode&^modeTypeMask | modeRegular
	}
}
