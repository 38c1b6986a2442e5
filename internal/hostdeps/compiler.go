package hostdeps

// Toolchain is how this machine compiles for guests of one architecture.
type Toolchain struct {
	// Prefix starts the names of its programs.
	Prefix        string
	GCC, CLibrary Dep
}

// ToolchainFor returns the toolchain for arm64 or, given any other name, for amd64.
func ToolchainFor(arch string) Toolchain {
	if arch == "arm64" {
		return Toolchain{
			Prefix:   "aarch64-linux-gnu-",
			GCC:      Dep{Name: "aarch64-linux-gnu-gcc", Package: "gcc-aarch64-linux-gnu"},
			CLibrary: Dep{Name: "/usr/aarch64-linux-gnu/include/stdio.h", Package: "libc6-dev-arm64-cross"},
		}
	}
	return Toolchain{
		GCC: Dep{Name: "gcc", Package: "gcc"}, CLibrary: Dep{Name: "/usr/include/stdio.h", Package: "libc6-dev"},
	}
}
