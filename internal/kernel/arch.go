package kernel

import (
	"cmp"
	_ "embed"
	"fmt"
)

var (
	//go:embed assets/default.config
	defaultConfig string
	//go:embed assets/wide.config
	wideConfig string
	//go:embed assets/arm64.config
	arm64Config string
)

// port is how the kernel's build system knows an architecture.
type port struct {
	name string
	// image is the bootable file's path in a build directory, or "" if only its headers are of use.
	image  string
	config string
}

var ports = map[string]port{
	"amd64": {"x86_64", "arch/x86/boot/bzImage", ""},
	"arm64": {"arm64", "arch/arm64/boot/Image", arm64Config},
	"386":   {"i386", "", "# CONFIG_64BIT is not set\n"},
}

// profile is a set of options on top of the default ones.
type profile struct {
	config string
	// objects is about how many files it compiles, build tools included.
	objects int
}

var profiles = map[string]profile{"default": {"", 1600}, "wide": {wideConfig, 3060}}

// Check refuses an architecture or a profile that there is none of.
func (o Options) Check() error {
	if ports[o.arch()].image == "" {
		return fmt.Errorf("--arch %s: guests run only amd64 and arm64 kernels", o.Arch)
	}
	if o.profile().objects == 0 {
		return fmt.Errorf("--profile %s: the choices are default and wide", o.Profile)
	}
	return nil
}

func (o Options) arch() string { return cmp.Or(o.Arch, "amd64") }

func (o Options) profile() profile { return profiles[cmp.Or(o.Profile, "default")] }

// config returns the options that are asked for, with some more at their end.
func (o Options) config(more string) Config {
	wanted, _ := ParseConfig(defaultConfig + o.profile().config + ports[o.arch()].config + more)
	return wanted
}
