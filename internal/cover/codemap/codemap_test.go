package codemap

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"longtail/internal/kernel"
	"longtail/internal/testenv"
)

func TestARealKernel(t *testing.T) {
	built := testenv.Kernel(t, false)
	symbols, err := kernel.ReadSymbols(built.Image, "")
	if err != nil {
		t.Fatal(err)
	}
	code, err := Read(symbols)
	if err != nil {
		t.Fatal(err)
	}
	t.Run("blocks agree with a disassembler", func(t *testing.T) {
		for _, name := range []string{"unix_listen", "tcp_ack", "shmem_fallocate"} {
			listing, err := exec.Command("objdump", "--disassemble="+name, built.Vmlinux).Output()
			symbol := code.Symbols[slices.IndexFunc(code.Symbols, func(s Symbol) bool { return s.Name == name })]
			if want := strings.Count(string(listing), "<"+kcovEntry+">"); err != nil ||
				int(symbol.End-symbol.First) != want {
				t.Errorf("%s has %d blocks, want %d (%v)", name, symbol.End-symbol.First, want, err)
			}
		}
	})
	t.Run("names select code", func(t *testing.T) {
		for name, want := range map[string]string{
			"net/unix": "unix_listen", "./net/unix/": "unix_listen", built.Source + "/ipc/sem.c": "semctl_main",
			" unix_listen() ": "unix_listen", "net:unix_listen": "unix_listen", "sys_umask": "__do_sys_umask",
		} {
			if s, err := code.Select(name); err != nil ||
				!slices.ContainsFunc(s.Functions, func(f Function) bool { return f.Name == want }) {
				t.Errorf("%q: %v", name, err)
			}
		}
		for name, want := range map[string]string{
			"unix_listn": "did you mean unix_listen?", "fs/btrfs": "does not build it", "ipc:unix_listen": "has no",
			"start_kernel": "has no",
		} {
			if _, err := code.Select(name); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: %v", name, err)
			}
		}
	})
	t.Run("a function starts at its name", func(t *testing.T) {
		f := code.Named("unix_listen")[0]
		if text, err := code.Read(f.File.Path); err != nil ||
			!strings.Contains(strings.Split(text, "\n")[f.Start-1], "unix_listen(") {
			t.Error(f.Start, err)
		}
		for _, path := range []string{"../../../../../../../etc/passwd", "/etc/passwd"} {
			if _, err := code.Read(path); err == nil {
				t.Error(path, "was read")
			}
		}
	})
}
