package kernel_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"longtail/internal/kernel"
	"longtail/internal/testenv"
)

func TestConfigAsUsersSaveIt(t *testing.T) {
	got, err := kernel.ParseConfig(
		"\ufeff# note\r\n\r\n  CONFIG_A = y  # why\r\nCONFIG_B=\"a #b\"\r\n# CONFIG_C is not set \r\nCONFIG_A=m")
	if want := (kernel.Config{"A": "m", "B": `"a #b"`, "C": "n"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v %v", got, err)
	}
	if _, err := kernel.ParseConfig("CONFIG_A=y\nKCOV=y"); err == nil || err.Line != 2 {
		t.Error(err)
	}
}

func TestTheWideKernelLacksNothing(t *testing.T) {
	config, err := kernel.ReadConfig(testenv.OtherKernel(t, kernel.Options{Profile: "wide"}).Image)
	if problems := kernel.Check(config); err != nil || len(problems) > 0 {
		t.Error(err, problems)
	}
}

func TestTheDefaultKernelLacksNothingHoweverItIsNamed(t *testing.T) {
	built := testenv.Kernel(t, false)
	image, _ := os.ReadFile(built.Image)
	alone := filepath.Join(t.TempDir(), "vmlinuz")
	if err := os.WriteFile(alone, image, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{alone, built.Vmlinux, built.Config, built.Objects} {
		config, err := kernel.ReadConfig(path)
		if problems := kernel.Check(config); err != nil || len(problems) > 0 {
			t.Errorf("%s: %v %v", path, err, problems)
		}
	}
	if err := os.WriteFile(alone, image[:len(image)/2], 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := kernel.FindImage(alone); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Error(err)
	}
}

func TestOnlyThePlantedKernelHasTheDriver(t *testing.T) {
	for _, planted := range []bool{false, true} {
		vmlinux, err := os.ReadFile(testenv.Kernel(t, planted).Vmlinux)
		if err != nil || strings.Contains(string(vmlinux), "longtail_planted") != planted {
			t.Errorf("planted %v: %v", planted, err)
		}
	}
}
