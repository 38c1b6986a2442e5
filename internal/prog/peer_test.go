package prog_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/testenv"
)

func TestEveryTestProgramOfSyzkallerParses(t *testing.T) {
	dir := testenv.SyzkallerDir(t)
	sources, err := syzlang.ReadPath(dir)
	if err != nil {
		t.Fatal(err)
	}
	targets := map[string]*prog.Target{"amd64": testenv.SyzkallerTarget(t)}
	paths, _ := filepath.Glob(filepath.Join(dir, "sys/linux/test/*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		arch := append(regexp.MustCompile(`(?m)^#\s*requires:.* arch=(\w+)`).FindStringSubmatch(string(text)),
			"", "amd64")[1]
		if targets[arch] == nil {
			compiled, err := syzlang.Compile(sources, arch)
			if err != nil {
				t.Fatal(err)
			}
			targets[arch] = compiled.Target
		}
		p, err := targets[arch].Parse(string(text), prog.Strict)
		if err == nil {
			err = p.Validate()
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	t.Log(len(paths), "programs")
	if len(paths) < 870 {
		t.Error("too few")
	}
}
