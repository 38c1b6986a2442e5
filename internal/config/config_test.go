package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

func example(tb testing.TB) string {
	text, err := os.ReadFile("../../docs/example.cfg")
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func TestTheExampleAsUsersSaveIt(t *testing.T) {
	want, err := Parse("a", example(t))
	if err != nil || want.VMs != 2 || want.NoCover || len(want.Ignored) != 0 || want.Descriptions != want.Syzkaller ||
		!strings.HasPrefix(want.Cmdline, "root=/dev/sda") {
		t.Fatalf("%+v %v", want, err)
	}
	if got, err := Parse("a", "\ufeff"+strings.ReplaceAll(example(t), "\n", " \r\n\r\n  # note\r\n")); err != nil ||
		!reflect.DeepEqual(got, want) {
		t.Errorf("%+v %v", got, err)
	}
}

func TestEachKindHasItsOwnDefaults(t *testing.T) {
	rust, err := Parse("a",
		`{"executor": "e", "target_bundle": "b", "syscall_descriptions": "d", "max_execs": null, "vm": {"kernel": "k", "new": 1}}`)
	if err != nil || !rust.NoCover || rust.Procs != 1 || rust.CPUs != 2 || rust.Descriptions != "bundle:b" ||
		!reflect.DeepEqual(rust.Ignored, []string{"vm.new"}) {
		t.Errorf("%+v %v", rust, err)
	}
	manager, err := Parse("a",
		`{"http": ":0", "experimental": {"cover_edges": false}, "vm": {"qemu_args": "-machine q35 -enable-kvm -cpu host,migratable=off"}}`)
	if err != nil || manager.NoCover || manager.Procs != 6 || manager.Accel != "kvm" ||
		strings.Join(manager.QEMUArgs, " ") != "-machine q35" ||
		!reflect.DeepEqual(manager.Ignored, []string{"experimental.cover_edges", "http"}) {
		t.Errorf("%+v %v", manager, err)
	}
}

func TestKeysHaveAnyLetterCase(t *testing.T) {
	c, err := Parse("a", `{"Enable_Syscalls": ["read"], "VM": {"Count": 3}}`)
	if err != nil || len(c.Enable) != 1 || c.VMs != 3 || len(c.Ignored) > 0 {
		t.Errorf("%+v %v", c, err)
	}
}

func TestQEMUsArgumentsAreKeptOrNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-machine q35,accel=kvm,nvdimm=on -cpu host": "kvm [-machine q35,nvdimm=on] [] []",
		"-M accel=tcg -device e1000":                 "tcg [-device e1000] [] []",
		"--accel tcg,thread=multi -cpu max":          "tcg [-cpu max] [] [vm.qemu_args (thread=multi of -accel)]",
		"-enable-kvm -cpu host,migratable=off,-smap": "kvm [] [migratable=off -smap] []",
		"-nographic -smp 2,sockets=2 -name m":        " [-smp 2,sockets=2 -name m] [] []",
	} {
		c, err := Parse("a", `{"vm": {"qemu_args": "`+args+`"}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.Accel, " ", c.QEMUArgs, c.CPUFlags, c.Ignored); got != want {
			t.Errorf("%s gives %s, want %s", args, got, want)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"# note\n{\n\"procs\": 1,\n}":    "a:4:1: invalid character '}'",
		`{"vm": {"mem": "2G"}}`:          "vm.mem: expected int, found a string",
		`{"vm": {"count": 0}}`:           "vm.count: must be greater than 0",
		`{"target": "linux/arm64"}`:      "only be for linux/amd64",
		`{"vm": {"qemu_args": "-m 4G"}}`: "cannot pass -m on; use vm.mem",
		`{"type": "gce"}`:                "qemu and isolated",
		`{"type": "isolated"}`:           "needs targets",
		`{"Procs": 1, "procs": 2}`:       "procs: it is there twice",
		`[]`:                             "one JSON object",
		``:                               "a:1:1",
	} {
		if _, err := Parse("a", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example(f))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("name", text); err != nil && !strings.HasPrefix(err.Error(), "name:") {
			t.Error(err)
		}
	})
}
