package usbid_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"longtail/internal/kernel"
	"longtail/internal/testenv"
	"longtail/internal/usbid"
)

const drivers = `
struct usb_id { short flags, vendor, product, low, high; char device[3], interface[3], number; long info; };
struct hid_id { short bus, group; int vendor, product; long data; };
const struct usb_id __mod_usb__ids_device_table[] = {{3, 0x1234, 0x5678, .info = 9}, {0x380, .interface = {7, 1, 2}}, {0}};
const struct hid_id __mod_hid__ids_device_table[] = {{5, 0, 1, 2}, {3, 0, 0x46d, 0xc52b, 1}, {0}};
const int numbers[16] = {3, 1, 4, 1, 5, 9, 2, 6};
const void *drivers[] = {"name", __mod_usb__ids_device_table, numbers, __mod_hid__ids_device_table};
void _start(void) {}
`

func TestTablesAreFoundWithAndWithoutSymbols(t *testing.T) {
	want := []usbid.Table{
		{{8: 0x34, 9: 0x12, 10: 0x78, 11: 0x56}, {32: 7, 33: 1, 34: 2}},
		{{8: 0x6d, 9: 4, 10: 0x2b, 11: 0xc5, 32: 3}},
	}
	for kind, flags := range map[string][]string{"module": {"-c"}, "stripped kernel": {"-static", "-nostdlib", "-s"}} {
		path := filepath.Join(t.TempDir(), "object")
		compile := exec.Command("gcc", append(flags, "-fno-pic", "-xc", "-", "-o", path)...)
		compile.Stdin = strings.NewReader(drivers)
		if output, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		object, _ := os.ReadFile(path)
		got, err := usbid.Tables(object)
		if err != nil ||
			!slices.EqualFunc(got, want, func(a, b usbid.Table) bool { return slices.EqualFunc(a, b, maps.Equal) }) {
			t.Errorf("%s: %v, %v", kind, got, err)
		}
	}
}

func TestTheWideKernelsDriversAreFoundInItsImage(t *testing.T) {
	object, err := kernel.ReadELF(testenv.OtherKernel(t, kernel.Options{Profile: "wide"}).Image, "")
	if err != nil {
		t.Fatal(err)
	}
	tables, err := usbid.Tables(object)
	if err != nil {
		t.Fatal(err)
	}
	for name, ids := range map[string][2]uint16{
		"legousbtower": {0x0694, 0x0001}, "ftdi_sio": {0x0403, 0x6001}, "yurex": {0x0c45, 0x1010},
		"hid-elo": {0x04e7, 0x0009},
		"option":  {0x0af0, 0x5000}, "snd-usb-caiaq": {0x17cc, 0x1969}, "wacom": {0x056a, 0x0010},
	} {
		claims := func(id usbid.ID) bool {
			return uint16(id[8])|uint16(id[9])<<8 == ids[0] && uint16(id[10])|uint16(id[11])<<8 == ids[1]
		}
		if !slices.ContainsFunc(slices.Concat(tables...), claims) {
			t.Errorf("none of %d tables is %s's", len(tables), name)
		}
	}
}
