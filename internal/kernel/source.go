package kernel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"longtail/internal/hostdeps"
)

// SourcePackage is the distribution's package that the default kernel is built from.
var SourcePackage = hostdeps.Dep{Name: "/usr/src/linux-source-6.12.tar.xz", Package: "linux-source-6.12"}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))[:12]
}

// locateSource returns the absolute path of the user's tree, or where the package's is unpacked.
func locateSource(dir string) (string, error) {
	if dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "Kbuild")); err != nil {
			return "", fmt.Errorf("%s is not a Linux source tree: it has no Kbuild file; name the top of one",
				dir)
		}
		// Kbuild follows links too, and notes the tree's path with each object.
		whole, _ := filepath.Abs(dir)
		return filepath.EvalSymlinks(whole)
	}
	info, err := os.Stat(SourcePackage.Name)
	if err != nil {
		return "", hostdeps.Require("the default kernel", append(buildDeps, SourcePackage)...)
	}
	cache, err := hostdeps.CacheDir("sources")
	return filepath.Join(cache, SourcePackage.Package+"-"+digest(info.Size(), info.ModTime().Unix())), err
}

// unpack fills dir from the source package. The tree appears whole or not at all.
func unpack(ctx context.Context, dir string, report func(Progress)) error {
	unlock, err := lock(ctx, dir, report)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	report(Progress{Step: "unpacking " + SourcePackage.Package})
	partial := dir + ".partial"
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return err
	}
	output, err := exec.CommandContext(ctx, "tar", "-xf", SourcePackage.Name, "-C", partial, "--strip-components=1",
		"--no-same-owner").CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("unpacking %s, which takes 1.6 GiB: %w\n%s",
			SourcePackage.Name, err, lastLines(string(output)))
	}
	return os.Rename(partial, dir)
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return "    " + strings.Join(lines[max(len(lines)-12, 0):], "\n    ")
}
