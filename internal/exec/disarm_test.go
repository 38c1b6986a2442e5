package exec

import (
	"strings"
	"testing"
)

func TestDisarmChangesOnlyTheNewlineBeforeAReport(t *testing.T) {
	starts := func(line string) bool { return strings.HasPrefix(line, "BUG: KASAN") }
	for text, want := range map[string]string{
		"x\nBUG: KASAN: a\nBUG: KASAN: b\x00": "x BUG: KASAN: a BUG: KASAN: b\x00",
		"x\n\rBUG: KA\rSAN":                   "x \rBUG: KA\rSAN",
		"an ordinary\nsecond line\n":          "an ordinary\nsecond line\n",
		"\n\xff\n":                            "\n\xff\n",
	} {
		encoded := []byte(text)
		Disarm(encoded, starts)
		if string(encoded) != want {
			t.Errorf("%q became %q", text, encoded)
		}
	}
}
