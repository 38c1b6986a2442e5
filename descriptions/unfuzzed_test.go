package descriptions_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"longtail/descriptions"
	"longtail/internal/testenv"
)

const unfuzzedPage = "../docs/unfuzzed-calls.md"

// unfuzzedCalls returns the names in the first column of the page's table.
func unfuzzedCalls(t *testing.T) map[string]bool {
	page, err := os.ReadFile(unfuzzedPage)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| \\S").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[1], "`, `") {
			names[name] = true
		}
	}
	return names
}

func TestEverySyscallIsDescribedOrExplained(t *testing.T) {
	numbers, err := fs.ReadFile(descriptions.FS(), "numbers.txt")
	if err != nil {
		t.Fatal(err)
	}
	target := testenv.Builtin(t).Target
	described := map[string]bool{}
	for _, call := range target.Syscalls {
		described[call.CallName] = true
	}
	explained := unfuzzedCalls(t)
	for _, number := range regexp.MustCompile(`__NR_(\w+)`).FindAllStringSubmatch(string(numbers), -1) {
		switch name := number[1]; {
		case described[name] && explained[name]:
			t.Errorf("%s is described; take it out of %s", name, unfuzzedPage)
		case !described[name] && !explained[name]:
			t.Errorf("%s is not described; describe it, or give the reason in %s", name, unfuzzedPage)
		}
		delete(explained, number[1])
	}
	for name := range explained {
		t.Errorf("%s lists %s, which numbers.txt lacks", unfuzzedPage, name)
	}
}
