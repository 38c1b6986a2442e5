package kernel_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"longtail/internal/kernel"
)

func TestGatesNameTheOptionThatIsMissing(t *testing.T) {
	gates := kernel.Gates{Arch: "amd64", Config: kernel.Config{"ON": "y", "LOADED": "m"}, Source: fstest.MapFS{
		"fs/Makefile": {
			Data: []byte(
				"obj-y := open.o \\\n\tboth.o\nobj-$(CONFIG_OFF) += off/ both.o\nobj-$(CONFIG_ON) += on/\nobj-$(CONFIG_LOADED) += m.o\n"),
		},
		"fs/on/Kbuild":  {Data: []byte("obj-$(CONFIG_ON) += on.o\non-y := a.o\non-$(CONFIG_ACL) += acl.o\n")},
		"fs/off/Kbuild": {Data: []byte("obj-$(CONFIG_INNER) += a.o\n")},
	}}
	for path, want := range map[string]string{
		"fs/open.c": "", "fs/both.c": "", "fs/on/a.c": "", "fs/unlisted.c": "", "fs/off/a.h": "",
		"fs/on/acl.c": "CONFIG_ACL is not set", "fs/off/a.c": "CONFIG_OFF is not set",
		"fs/m.c": "CONFIG_LOADED is a module; it needs =y", "arch/mips/a.c": "it is for another architecture",
	} {
		if got := gates.OfLine(path, nil)(1); got != want {
			t.Errorf("%s: %q", path, got)
		}
	}
	text := []string{
		"#ifdef CONFIG_ON", "a", "#if IS_ENABLED(CONFIG_OFF) /* why */", "b", "#else", "c", "#endif", "#else", "d",
		"#endif", "#if A || B", "e", "#endif",
	}
	closed := gates.OfLine("fs/open.c", text)
	for line, want := range map[int]string{2: "", 4: "CONFIG_OFF is not set", 6: "", 9: "CONFIG_ON is set", 12: ""} {
		if got := closed(line); got != want {
			t.Errorf("line %d: %q", line, got)
		}
	}
}

func TestTheOptionsThatBuildAFile(t *testing.T) {
	gates := kernel.Gates{Config: kernel.Config{"NET": "y", "LLC": "m", "OTHER": "y"}, Source: fstest.MapFS{
		"Kbuild":       {Data: []byte("obj-$(CONFIG_NET) += net/\n")},
		"net/Makefile": {Data: []byte("obj-$(CONFIG_LLC) += llc.o\nllc-y := core.o\nobj-$(CONFIG_OTHER) += other.o\n")},
	}}
	for file, want := range map[string]string{"net/core.c": "CONFIG_LLC=m CONFIG_NET=y", "/outside/core.c": "", "": ""} {
		if got := strings.Join(gates.OptionsOf(file), " "); got != want {
			t.Errorf("%q: %s", file, got)
		}
	}
}
