package kernel

import (
	"cmp"
)

// port is how the kernel's build system knows an architecture.
type port struct {
	name string
	// image is the bootable file's path in a build directory, or "" if only its headers are of use.
	image string
	// config is on top of any other.
	config string
}

var ports = map[string]port{
	"amd64": {"x86_64", "arch/x86/boot/bzImage", ""},
	"arm64": {"arm64", "arch/arm64/boot/Image", asset("arm64")},
	"386":   {"i386", "", "# CONFIG_64BIT is not set\n"},
}

func (o Options) arch() string { return cmp.Or(o.Arch, "amd64") }
