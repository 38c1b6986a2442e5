package bundle

import (
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func TestABundleIsRefusedBeforeItCostsMuch(t *testing.T) {
	const start = `{"format_version": 1, "source": {"os": "linux", "arch": "amd64"}, `
	many := strings.Repeat("{},", 1<<20) + "{}"
	padded := `{"String": {"fixed_len": 65536, "values": [` + strings.Repeat("[],", 10_000) + `[]]}}`
	for name, c := range map[string]struct{ text, want string }{
		"calls":     {start + `"syscalls": [` + many + `]}`, "the name is malformed"},
		"arguments": {start + `"syscalls": [{"name": "a", "args": [` + many + `]}]}`, "1048576 values"},
		"reasons":   {`{"export_summary": {"skip_reasons": [` + many + `]}}`, "only format 1"},
		"padding":   {start + `"syscalls": [{"name": "a", "arg_names": ["s"], "args": [` + padded + `]}]}`, "64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			data := []byte(c.text)
			testenv.AllocatesUnder(t, 16, func() {
				if _, _, err := Read(data, nil); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Error(err)
				}
			})
		})
	}
}
