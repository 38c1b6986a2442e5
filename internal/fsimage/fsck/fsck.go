// Package fsck asks a file system's own checker whether an image is sound.
package fsck

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"longtail/internal/fsimage"
)

// The verdicts on an image.
const (
	Clean     = "clean"
	Corrupt   = "corrupt"
	Unchecked = "unchecked"
)

// checkers gives, by the type in a mount call, a command that changes nothing and exits with 0 only for a sound image.
// The commands that descriptions name are not run: a description file may be anyone's.
var checkers = map[string][]string{
	"btrfs":    {"btrfs", "check", "--readonly"},
	"cramfs":   {"fsck.cramfs"},
	"erofs":    {"fsck.erofs"},
	"exfat":    {"fsck.exfat", "-n"},
	"ext2":     {"e2fsck", "-fn"},
	"ext3":     {"e2fsck", "-fn"},
	"ext4":     {"e2fsck", "-fn"},
	"f2fs":     {"fsck.f2fs", "--dry-run"},
	"gfs2":     {"fsck.gfs2", "-n"},
	"jfs":      {"fsck.jfs", "-fn"},
	"minix":    {"fsck.minix", "-f"},
	"msdos":    {"fsck.fat", "-n"},
	"ocfs2":    {"fsck.ocfs2", "-fn"},
	"reiserfs": {"reiserfsck", "--check", "--yes", "--quiet"},
	"vfat":     {"fsck.fat", "-n"},
	"xfs":      {"xfs_repair", "-nf", "-o", "force_geometry"},
}

// A corrupt image can keep a checker busy for ever, or have it ask for all the memory there is.
const (
	checkLimit  = 20 * time.Second
	memoryLimit = "--as=2147483648"
)

// Check runs a file system's fsck on a copy of the image. It returns the verdict, and the checker
// that gave it or that is missing.
func Check(ctx context.Context, fileSystem string, img *fsimage.Image) (verdict, checker string) {
	command := checkers[fileSystem]
	if command == nil {
		return Unchecked, ""
	}
	program := findProgram(command[0])
	dir, err := os.MkdirTemp("", "longtail-fsck")
	if err != nil {
		return Unchecked, command[0]
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "image")
	if program == "" || writeFile(path, img) != nil {
		return Unchecked, command[0]
	}
	ctx, stop := context.WithTimeout(ctx, checkLimit)
	defer stop()
	cmd := exec.CommandContext(ctx, "prlimit", memoryLimit, "--core=0", program)
	cmd.Args = append(append(cmd.Args, command[1:]...), path)
	cmd.Dir = dir
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited && ctx.Err() == nil {
		return Corrupt, command[0]
	}
	if err != nil {
		return Unchecked, command[0]
	}
	return Clean, command[0]
}

// findProgram looks in root's directories too, which an ordinary user's PATH lacks.
func findProgram(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func writeFile(path string, img *fsimage.Image) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for _, offset := range img.Sectors() {
		if err == nil {
			_, err = file.WriteAt(img.Read(offset, fsimage.SectorSize), int64(offset))
		}
	}
	return errors.Join(err, file.Truncate(int64(img.Size())), file.Close())
}
