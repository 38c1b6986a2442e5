package kernel

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
)

//go:embed assets/*.config
var configs embed.FS

func asset(name string) string {
	text, _ := configs.ReadFile("assets/" + name + ".config")
	return string(text)
}

// Options says which kernel to build. The zero value is the default kernel.
type Options struct {
	// Arch is amd64 or arm64, Profile is default or wide, and Sanitizer is one of Sanitizers. Each may be "".
	Arch, Profile, Sanitizer string
	// Leaks adds kmemleak.
	Leaks bool
	// Source is a kernel tree to use in place of the distribution's package.
	Source string
	// Config names a config to start from, in the place of the default one: a file, or a kernel that has one.
	Config string
	// Fragments names files of CONFIG_ lines, applied in order after all other options.
	Fragments []string
	// Enable names more options to build in, such as CONFIG_TUN.
	Enable []string
	// LLVM is kbuild's variable of that name, AnyLLVM, or "" for GCC.
	LLVM string
	// PlantedBugs links in a driver with deliberate bugs.
	PlantedBugs bool
	// Progress, if set, is told of each step.
	Progress func(Progress)
}

// Sanitizers lists those of which a kernel can have one.
var Sanitizers = []string{"kasan", "kmsan", "kcsan"}

// objectsOf gives about how many files each profile compiles, build tools included.
var objectsOf = map[string]int{"": 1600, "default": 1600, "wide": 3060}

// Check refuses a choice that there is none of.
func (o Options) Check() error {
	switch {
	case ports[o.arch()].image == "":
		return fmt.Errorf("--arch %s: guests run only amd64 and arm64 kernels", o.Arch)
	case objectsOf[o.Profile] == 0:
		return fmt.Errorf("--profile %s: the choices are default and wide", o.Profile)
	case o.Sanitizer != "" && !slices.Contains(Sanitizers, o.Sanitizer):
		return fmt.Errorf("--sanitizer %s: the choices are kasan, kmsan and kcsan", o.Sanitizer)
	case o.Sanitizer == "kmsan" && o.arch() != "amd64":
		return errors.New("--sanitizer kmsan: Linux has KMSAN only for amd64")
	}
	return nil
}

// recipe is all that decides what a tree is built into.
type recipe struct {
	wanted Config
	// asked holds the options that the user is to be told of, if they do not take effect.
	asked Config
	// isWhole is set if the options that wanted leaves open take their defaults. Otherwise they are off.
	isWhole bool
	llvm    string
}

// digest names the builds of a tree by this recipe.
func (r recipe) digest(tree string) string {
	if r.isWhole || r.llvm != "" {
		return digest(tree, r.wanted.String(), r.isWhole, r.llvm)
	}
	return digest(tree, r.wanted.String())
}

// recipe reads the user's files. Own is a config to start from, if Options.Config names none.
func (o Options) recipe(own Config) (r recipe, err error) {
	if o.Config != "" {
		own, err = ReadConfig(o.Config)
	}
	if err == nil {
		r.asked, err = readFragments(o.Fragments)
	}
	if err != nil {
		return r, err
	}
	if own["X86"] == "y" && o.arch() == "arm64" || own["ARM64"] == "y" && o.arch() != "arm64" {
		return r, fmt.Errorf("the config is not one for %s; see --arch", o.arch())
	}
	for _, option := range o.Enable {
		r.asked[strings.TrimPrefix(option, "CONFIG_")] = "y"
	}
	r.isWhole = len(own) > 0
	sanitizer := cmp.Or(o.Sanitizer, own.Sanitizer(), "kasan")
	r.wanted, _ = ParseConfig(o.layers(own, sanitizer) + r.asked.String())
	if o.Sanitizer != "" {
		r.asked[strings.ToUpper(sanitizer)] = "y"
	}
	llvm := o.LLVM
	if llvm == "" && (sanitizer == "kmsan" || own["CC_IS_CLANG"] == "y" && own["KCOV"] == "y") {
		llvm = AnyLLVM
	}
	r.llvm, err = findLLVM(llvm, own)
	return r, err
}

// layers returns the text of all options but the fragments'. Later ones win.
func (o Options) layers(own Config, sanitizer string) string {
	layers := []string{asset("default"), asset("fuzzing")}
	add := func(wanted bool, text string) {
		if wanted {
			layers = append(layers, text)
		}
	}
	if len(own) > 0 {
		layers = []string{own.String(), asset("fuzzing"), asset("own")}
		add(own["DEBUG_INFO"] != "y" && own["DEBUG_INFO_DWARF4"] != "y" && own["DEBUG_INFO_DWARF5"] != "y",
			"CONFIG_DEBUG_INFO_DWARF_TOOLCHAIN_DEFAULT=y")
	}
	add(o.Profile == "wide", asset("wide"))
	add(true, ports[o.arch()].config)
	add(sanitizer != "kasan", asset(sanitizer))
	add(sanitizer == "kasan" && len(own) > 0, "# CONFIG_KMSAN is not set\n# CONFIG_KCSAN is not set")
	add(o.Leaks, asset("kmemleak"))
	return strings.Join(layers, "\n")
}

// Sanitizer returns the one of Sanitizers that a kernel has, or "".
func (c Config) Sanitizer() string {
	for _, name := range Sanitizers {
		if c[strings.ToUpper(name)] == "y" {
			return name
		}
	}
	return ""
}

// Fingerprint changes with all that decides what a tree is built into.
func Fingerprint(opts Options) (string, error) {
	r, err := opts.recipe(nil)
	return r.digest(opts.arch()), err
}
