package queue

import (
	"os"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func TestAFileOfEmptyEntriesIsRefusedAtTheFirst(t *testing.T) {
	q := Of(t.TempDir())
	if err := os.WriteFile(q.path(), []byte(`{"entries": [`+strings.Repeat("{},", 1<<20)+"{}]}"), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.AllocatesUnder(t, 32, func() {
		if _, err := q.Read(); err == nil || !strings.Contains(err.Error(), "entry 1 has no artifact_type") {
			t.Error(err)
		}
	})
}
