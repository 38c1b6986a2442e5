package kernel

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestAnOptionBringsWhatItDependsOn(t *testing.T) {
	tree := fstest.MapFS{
		"Kconfig": {Data: []byte(`menuconfig BUS
	depends on IO && POWER
if BUS
menu "Lamps"
	depends on LIGHT
source "arch/$(SRCARCH)/Kconfig"
endmenu
endif
config BELL
	depends on WIRE || RADIO
	help
	  if it rings
comment "none"
	depends on NEVER
`)},
		"arch/x86/Kconfig": {Data: []byte("config LAMP\n\tdepends on (A || B) && !DARK && \\\n\t\tBULB # why\n")},
	}
	gates := Gates{Source: tree, Config: Config{"IO": "y"}, Arch: "amd64"}
	for option, want := range map[string]string{"LAMP": "LAMP BUS LIGHT BULB POWER", "BELL": "BELL"} {
		got := strings.Join(gates.WithDependencies([]string{"CONFIG_" + option}), " ")
		if strings.ReplaceAll(got, "CONFIG_", "") != want {
			t.Error(got)
		}
	}
}
