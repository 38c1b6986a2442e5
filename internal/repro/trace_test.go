package repro

import (
	"strings"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/testenv"
)

func TestATraceCutsLongData(t *testing.T) {
	long := strings.Repeat("ff", 100)
	p := testenv.Parse(t, testenv.Builtin(t).Target, `write(1, &AUTO="`+long+`", AUTO)`+"\n"+`write(1, &AUTO="ff", AUTO)`)
	calls := traceProgram(p, &exec.Result{}, nil)
	if calls[0].Text != `write(0x1, "`+long[:64]+`"..., 0x64)` || calls[1].Text != `write(0x1, "ff", 0x1)` {
		t.Errorf("%+v", calls)
	}
}
