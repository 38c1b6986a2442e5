package cli

import (
	"path/filepath"
	"testing"

	"longtail/internal/disk"
	"longtail/internal/testenv"
)

func TestATimeoutsProgramIsReadFromEitherFuzzersFiles(t *testing.T) {
	for wantIR, files := range map[bool]map[string]string{
		false: {"program": "alarm(0x9)\n"},
		true: {
			"program":    "0. alarm(0x9)",
			"repro.json": `{"shape": "alarm", "program_ir": {"calls": [{"syscall_idx": 1, "args": [{"Const": 9}]}]}}`,
		},
	} {
		dir := t.TempDir()
		if err := disk.WriteFiles(dir, files); err != nil {
			t.Fatal(err)
		}
		p, usedIR, err := readTimeout(testenv.Builtin(t).Target, filepath.Join(dir, "program"))
		if err != nil || usedIR != wantIR || p.Text() != "alarm(0x9)\n" {
			t.Error(p, usedIR, err)
		}
	}
}
