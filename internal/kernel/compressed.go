package kernel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"longtail/internal/hostdeps"
)

// unpackers gives the program for each ending of a compressed file.
var unpackers = map[string]hostdeps.Dep{
	".gz": {Name: "gzip", Package: "gzip"}, ".xz": {Name: "xz", Package: "xz-utils"},
	".zst": {Name: "zstd", Package: "zstd"}, ".bz2": {Name: "bzip2", Package: "bzip2"},
}

// maxUnpacked is several times the vmlinux of a kernel with every driver.
const maxUnpacked = 8 << 30

// PlainName returns a file's name without the ending of its compression.
func PlainName(path string) string {
	if _, isCompressed := unpackers[filepath.Ext(path)]; isCompressed {
		return strings.TrimSuffix(path, filepath.Ext(path))
	}
	return path
}

// Uncompressed returns a file's path or, if it is compressed, that of its content in the cache.
func Uncompressed(ctx context.Context, path string) (string, error) {
	info, err := os.Stat(path)
	tool, isCompressed := unpackers[filepath.Ext(path)]
	if err != nil || !isCompressed {
		return path, err
	}
	whole, _ := filepath.Abs(path)
	dir, err := hostdeps.CacheDir(filepath.Join("unpacked", digest(whole, info.Size(), info.ModTime().UnixNano())))
	plain := filepath.Join(dir, filepath.Base(PlainName(path)))
	if err != nil || exists(plain) {
		return plain, err
	}
	if err := hostdeps.Require("unpacking "+path, tool); err != nil {
		return "", err
	}
	out, err := renameio.NewPendingFile(plain, renameio.WithPermissions(0o644), renameio.WithTempDir(dir))
	if err != nil {
		return "", err
	}
	defer func() { _ = out.Cleanup() }()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, tool.Name, "-dc", whole)
	cmd.Stdout = &boundedWriter{out, maxUnpacked}
	cmd.Stderr = &complaints
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("unpacking %s, which may hold up to %d GiB: %w %s",
			path, maxUnpacked>>30, err, strings.TrimSpace(complaints.String()))
	}
	return plain, out.CloseAtomicallyReplace()
}

type boundedWriter struct {
	to   io.Writer
	left int
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	w.left -= len(data)
	if w.left < 0 {
		return 0, io.ErrShortWrite
	}
	return w.to.Write(data)
}

// Gather links a kernel's files into one directory of the cache, as a build has them, and returns its image.
// The vmlinux and the config may be "".
func Gather(image, vmlinux, config string) (string, error) {
	links := map[string]string{filepath.Base(ports[ArchOf(image)].image): image, "vmlinux": vmlinux, ".config": config}
	maps.DeleteFunc(links, func(_, path string) bool { return path == "" })
	for name, path := range links {
		links[name], _ = filepath.Abs(path)
	}
	dir, err := hostdeps.CacheDir(filepath.Join("unpacked", digest(links)))
	for name, path := range links {
		err = cmp.Or(err, renameio.Symlink(path, filepath.Join(dir, name)))
	}
	return filepath.Join(dir, filepath.Base(ports[ArchOf(image)].image)), err
}
