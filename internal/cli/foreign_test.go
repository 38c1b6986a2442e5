package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/repro"
	"longtail/internal/testenv"
)

// keyInC is a reproducer as people write them. With another key, it does no harm.
const keyInC = "\ufeff#include <fcntl.h>\r\n#include <sys/ioctl.h>\r\n" + `
struct { unsigned a, b; unsigned long key; } request = {0, 0, KEY};
int main()
{
	ioctl(open("/dev/longtail_planted", O_RDWR), COMMAND, &request);
	return 0;
}
`

func keyFile(t *testing.T, key string) string {
	command := fmt.Sprint(testenv.Builtin(t).Target.Consts["PLANTED_KEY"])
	return writeFile(t, "repro.c", strings.NewReplacer("KEY", key, "COMMAND", command).Replace(keyInC))
}

func judged(t *testing.T, status int, args ...string) (v repro.Verification) {
	t.Helper()
	longtail(t, append([]string{"repro", "--json", "--workdir", t.TempDir()}, args...)...).exits(status).decode(&v)
	return v
}

func TestAReproducerInCIsJudged(t *testing.T) {
	t.Parallel()
	planted, file := testenv.Kernel(t, true).Image, keyFile(t, "0x7a3f19c4d2e8b605")
	if v := judged(t, 1, file, "--kernel", planted); v.Verdict != repro.Crashes || v.Title != "WARNING in planted_key" {
		t.Errorf("%+v", v)
	}
	if v := judged(t, 125, file, "--runs", "1"); !strings.Contains(v.Reason, "/dev/longtail_planted failed with ENOENT") {
		t.Errorf("%+v", v)
	}
	if v := judged(t, 0, keyFile(t, "1"), "--kernel", planted); v.Verdict != repro.Fixed {
		t.Errorf("%+v", v)
	}
	if v := judged(t, 125, writeFile(t, "cut.c", "int main() {")); !strings.Contains(v.Reason, "does not compile") {
		t.Errorf("%+v", v)
	}
}

func TestAFolderOfDownloadsIsJudged(t *testing.T) {
	t.Parallel()
	built, workdir := testenv.Kernel(t, true), t.TempDir()
	program := writeFile(t, "text", "# See the report.\n"+`#{"repeat":true,"procs":1,"sandbox":"none"}`+"\n"+openPlanted+plantedKey)
	folder := filepath.Dir(program)
	cmd := exec.Command("sh", "-ec", `gzip -1 <"$0" >bzImage-1234.gz; ln -s "$1" vmlinux-1234; cp "$2" 'text (1)'
		echo unread >disk-1234.raw.xz`, built.Image, built.Vmlinux, built.Config)
	cmd.Dir = folder
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	longtail(t, "repro", folder, "--workdir", workdir).exits(1, "WARNING in planted_key\ncrashes")
	longtail(t, "crash", "show", "planted_key", "--workdir", workdir).exits(0, "planted.c:")
	longtail(t, "repro", t.TempDir()).exits(1, "holds no reproducer")
}

func TestAReproducerOfSyzkallersIsJudged(t *testing.T) {
	// syz-prog2c refuses an absolute path that no description names, so the slash goes in afterwards.
	text := "#{\"sandbox\":\"\"}\n" + "r0 = openat(0xffffffffffffff9c, &AUTO='_dev/longtail_planted\\x00', 2, 0)\n" +
		fmt.Sprintf("ioctl(r0, %#x, &AUTO=\"000000000000000005b6e8d2c4193f7a\")\n", testenv.Builtin(t).Target.Consts["PLANTED_KEY"])
	checkout := testenv.SyzkallerDir(t)
	source, err := exec.Command(filepath.Join(checkout, "bin/syz-prog2c"), "-prog", writeFile(t, "p", text),
		"-threaded", "-sandbox=none", "-tmpdir", "-segv").Output()
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("needs syz-prog2c in SYZKALLER_DIR")
	} else if err != nil {
		t.Fatal(err)
	}
	source = []byte(strings.Replace(string(source), "_dev/longtail", "/dev/longtail", 1))
	planted, file := testenv.Kernel(t, true).Image, writeFile(t, "repro.c", string(source))
	if v := judged(t, 1, file, "--kernel", planted); v.Title != "WARNING in planted_key" {
		t.Errorf("%+v", v)
	}
	if v := judged(t, 125, file, "--runs", "1"); !strings.Contains(v.Reason, "/dev/longtail_planted failed with ENOENT") {
		t.Errorf("%+v", v)
	}
	harmless := strings.Replace(string(source), `\x3f\x7a`, `\x3f\x7b`, 1)
	judged(t, 0, writeFile(t, "repro.c", harmless), "--kernel", planted)
}
