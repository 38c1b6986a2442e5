package kernel

import (
	"fmt"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
)

// AnyLLVM asks for whichever version of Clang is installed.
const AnyLLVM = "auto"

var llvmTools = []string{"clang", "ld.lld", "llvm-ar", "llvm-nm", "llvm-objcopy"}

// findLLVM returns the value of kbuild's LLVM variable. A kernel's config, if given, says which version is best.
// See Documentation/kbuild/llvm.rst.
func findLLVM(asked string, config Config) (string, error) {
	if asked == "" {
		return "", nil
	}
	candidates := []string{asked}
	if asked == AnyLLVM {
		// The version is written as 190107.
		version, _ := strconv.Atoi(config["CLANG_VERSION"])
		candidates = []string{fmt.Sprint("-", version/10000), "1"}
		const newest, oldest = 40, 13
		for major := newest; major >= oldest; major-- {
			candidates = append(candidates, fmt.Sprint("-", major))
		}
	}
	for _, llvm := range candidates {
		if hostdeps.Require("", llvmDeps(llvm)...) == nil {
			return llvm, nil
		}
	}
	if asked == AnyLLVM {
		asked = "1"
	}
	return "", hostdeps.Require("building with Clang", llvmDeps(asked)...)
}

func llvmDeps(llvm string) (deps []hostdeps.Dep) {
	var dir, suffix string
	if strings.HasPrefix(llvm, "-") {
		suffix = llvm
	} else if strings.HasSuffix(llvm, "/") {
		dir = llvm
	}
	for _, tool := range llvmTools {
		name, _, _ := strings.Cut(strings.TrimPrefix(tool, "ld."), "-")
		deps = append(deps, hostdeps.Dep{Name: dir + tool + suffix, Package: name + suffix})
	}
	return deps
}

// CheckClang says what building with Clang lacks on this machine.
func CheckClang() error {
	_, err := findLLVM(AnyLLVM, nil)
	return err
}

// llvmOf returns the toolchain that a module for a kernel must be built with.
func llvmOf(config Config) (string, error) {
	if config["CC_IS_CLANG"] != "y" {
		return "", nil
	}
	return findLLVM(AnyLLVM, config)
}
