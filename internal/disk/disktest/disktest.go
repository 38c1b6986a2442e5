// Package disktest gives tests a disk whose power can be cut, and a way to see that a tree is untouched.
package disktest

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Disk is an ext4 file system in a file, which holds only what has been written to the device.
type Disk struct {
	// Dir is where it is mounted.
	Dir   string
	image string
}

// New skips the test where a loop device cannot be mounted.
func New(t *testing.T) Disk {
	image := filepath.Join(t.TempDir(), "image")
	if output, err := exec.Command("mkfs.ext4", "-q", "-b", "4096", image, "192M").CombinedOutput(); err != nil {
		t.Skipf("needs mkfs.ext4: %v: %s", err, output)
	}
	return Disk{mount(t, image), image}
}

func mount(t *testing.T, image string) string {
	dir := t.TempDir()
	// Neither a timer nor ext4's care for programs that forget to sync may save anything.
	output, err := exec.Command("mount", "-o", "loop,commit=3600,noauto_da_alloc", image, dir).CombinedOutput()
	if err != nil {
		t.Skipf("needs the right to mount a loop device: %v: %s", err, output)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// AfterPowerCut returns a directory that holds what Dir would if the power failed now. Nothing may be writing.
func (d Disk) AfterPowerCut(t *testing.T) string {
	image := filepath.Join(t.TempDir(), "image")
	if output, err := exec.Command("cp", "--sparse=always", d.image, image).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	return mount(t, image)
}

// ReadOnly returns a read-only mount of a directory, and skips the test where it cannot.
func ReadOnly(t *testing.T, dir string) string {
	view := t.TempDir()
	if err := syscall.Mount(dir, view, "", syscall.MS_BIND, ""); err != nil {
		t.Skip("needs the right to mount:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(view, syscall.MNT_DETACH) })
	if err := syscall.Mount("", view, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	return view
}

// Tree describes each file and directory under dir. Even a file that came and went changes it.
func Tree(t *testing.T, dir string) string {
	var tree strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		changed := info.Sys().(*syscall.Stat_t).Ctim
		fmt.Fprintf(&tree, "%s %v %d %x\n", path, info.Mode(), changed.Nano(), sha1.Sum(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree.String()
}
