package guests

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/exec/native"
	"longtail/internal/hostdeps"
)

// Files is what a guest's initramfs gets beside the executor, by path. It can run the scripts of BusyBox.
type Files map[string][]byte

// BusyBox is the program that gives a guest a shell and its commands.
var BusyBox = hostdeps.Dep{Name: "busybox", Package: "busybox-static"}

// BusyBoxVariable names one for guests of another architecture than the host's.
const BusyBoxVariable = "LONGTAIL_BUSYBOX"

// FindBusyBox returns the path of a static one for an architecture.
func FindBusyBox(arch string) (string, error) {
	path, _ := exec.LookPath(BusyBox.Name)
	path = cmp.Or(os.Getenv(BusyBoxVariable), path)
	program, err := elf.Open(path)
	if err == nil {
		defer program.Close()
		if program.Section(".interp") == nil && (program.Machine == elf.EM_AARCH64) == (arch == "arm64") {
			return path, nil
		}
	}
	if arch == "arm64" {
		return "", fmt.Errorf("a shell in the guest needs a static BusyBox for arm64; name one in %s", BusyBoxVariable)
	}
	return "", fmt.Errorf("a shell in the guest needs a static BusyBox. On Debian or Ubuntu, run:\n"+
		"    sudo apt-get install %s", BusyBox.Package)
}

// AddFiles puts files in the guests, with BusyBox.
func (c *Config) AddFiles(files Files) error {
	path, err := FindBusyBox(c.Arch)
	if err != nil {
		return err
	}
	files["bin/busybox"], err = os.ReadFile(path)
	if err != nil {
		return err
	}
	archive, err := native.Pack(files)
	c.Files = slices.Concat(c.Files, archive)
	return err
}

const maxScript = 1 << 20

// AddSetup has each guest run a shell script once it has loaded its modules. A command that fails ends it.
func (c *Config) AddSetup(path string) error {
	script, err := disk.ReadInput(path, maxScript)
	if err != nil {
		return fmt.Errorf("--setup: %w", err)
	}
	return c.AddFiles(Files{
		"longtail-setup": []byte("/bin/busybox --install -s /bin\nexec sh -e /setup.sh\n"),
		"setup.sh":       []byte(diag.Normalize(script)),
	})
}
