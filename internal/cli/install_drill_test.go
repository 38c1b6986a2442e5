package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/testenv"
	"longtail/internal/version"
)

func needDrills(t *testing.T) {
	if os.Getenv("LONGTAIL_DRILLS") == "" {
		t.Skip("'make drills' runs this")
	}
}

// script runs bash in a directory, and returns its output.
func script(t *testing.T, dir, text string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", text)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", text, err, output)
	}
	return string(output)
}

// TestDrillEachInstallFuzzes takes the last commit, so it does not see changes that are not committed.
// Each install has a cache of its own. With LONGTAIL_DRILLS=cold it builds its kernel too.
func TestDrillEachInstallFuzzes(t *testing.T) {
	needDrills(t)
	project, _ := filepath.Abs("../..")
	clone, kernel := t.TempDir(), "--kernel "+testenv.Kernel(t, false).Image
	if os.Getenv("LONGTAIL_DRILLS") == "cold" {
		kernel = ""
	}
	script(t, clone, `git clone -q "file://$PROJECT" . && make release`, "PROJECT="+project)
	for name, install := range map[string]string{
		"package": `dpkg-deb -x "$CLONE"/bin/*.deb .; mv usr/bin .
			zcat usr/share/man/man1/longtail-fuzz.1.gz | grep -c duration; bash -n usr/share/bash-completion/*/longtail`,
		"archive": `tar -xf "$CLONE"/bin/*.tar.gz; mv longtail-* bin`,
		"go":      `git clone -q "file://$CLONE" source; GOFLAGS=-buildvcs=auto GOBIN=$PWD/bin go -C source install ./cmd/longtail; rm -rf source`,
	} {
		t.Run(name, func(t *testing.T) {
			output := script(t, t.TempDir(), install+`
				export XDG_CACHE_HOME=$PWD/cache
				bin/longtail --version
				bin/longtail fuzz --accel tcg --vms 1 --max-execs 100 --json `+kernel, "CLONE="+clone)
			stamp := version.Number + " (commit "
			if !strings.Contains(output, `"execs":100,`) || !strings.Contains(output, "version "+stamp) ||
				!strings.Contains(output, `"version":"`+stamp) {
				t.Error(output)
			}
		})
	}
}
