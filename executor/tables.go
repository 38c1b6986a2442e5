package executor

import (
	"bytes"
	"regexp"
	"slices"
)

// PseudoCalls names the pseudo-syscalls; Devices and Mounts, the network devices and file systems that are made on demand.
// The executor knows each by its index.
var (
	PseudoCalls = column("src/pseudo.c", `\{(syz_\w+),`)
	Devices     = column("src/devices.c", `\{\.name = "(\w+)"`)
	Mounts      = column("src/mounts.c", `\{\.name = "([\w./]+)"`)
)

// Sandboxes names the executor's sandboxes, in the order of its enum.
var Sandboxes = []string{"none", "setuid", "namespace"}

func column(file, pattern string) (names []string) {
	text, _ := files.ReadFile(file)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// HasPseudoCall reports whether the executor, and so a C reproducer, can make a pseudo-syscall.
func HasPseudoCall(name string) bool { return slices.Contains(PseudoCalls, name) }

// DevicesIn returns a bit for each of Devices that an encoded program names.
func DevicesIn(encoded []byte) (mask uint32) {
	for i, name := range terminatedDevices {
		if bytes.Contains(encoded, name) {
			mask |= 1 << i
		}
	}
	return mask
}

// MountsIn returns a bit for each of Mounts in which an encoded program names a file.
func MountsIn(encoded []byte) (mask uint32) {
	// The built-in descriptions mount their own control groups.
	if !bytes.Contains(encoded, []byte("./")) || bytes.Contains(encoded, []byte("cgroup2\x00")) {
		return 0
	}
	for i, name := range Mounts {
		if bytes.Contains(encoded, []byte(name+"/")) {
			mask |= 1 << i
		}
	}
	return mask
}

var terminatedDevices = func() (names [][]byte) {
	for _, name := range Devices {
		names = append(names, []byte(name+"\x00"))
	}
	return names
}()
