package prog_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"longtail/internal/testenv"
	"longtail/internal/usbid"
)

func TestEveryDriversIDsAreUsedAlike(t *testing.T) {
	target := testenv.Builtin(t).Target
	g, rnd := generatorFor(t, target), rand.New(rand.NewPCG(1, 2))
	var long usbid.Table
	for product := range byte(200) {
		long = append(long, usbid.ID{8: 0xef, 9: 0xbe, 10: product, 11: 0})
	}
	g.SetUSBTables([]usbid.Table{long, {{8: 0xce, 9: 0xfa}}, {{8: 0xfe, 9: 0xca, usbid.InterfaceClassAt: 3}}})
	count := func(call, vendor string) (count int) {
		for range 100 {
			p := g.Plug(rnd, target.Syscall(call))
			checkProgram(t, p)
			if first, _, _ := strings.Cut(p.Text(), "\n"); strings.Contains(first, vendor) {
				count++
			}
		}
		return count
	}
	if short, long := count("syz_usb_connect", "0xface"), count("syz_usb_connect", "0xbeef"); short < 15 || long < 15 {
		t.Errorf("the drivers get %d and %d of 100 devices", short, long)
	}
	if own, other := count("syz_usb_connect$hid", "0xcafe"),
		count("syz_usb_connect$hid", "0xface"); own < 70 || other > 0 {
		t.Errorf("of 100 input devices, %d are for the input driver and %d for another", own, other)
	}
}
