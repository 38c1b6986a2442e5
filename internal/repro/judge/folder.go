package judge

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/kernel"
	"longtail/internal/repro"
)

// Folder is what the downloads of a bug's report hold beside its reproducer.
type Folder struct {
	Dir string
	// Image is a kernel, with the folder's vmlinux and config beside it, or "". Config is a path, or "".
	Image, Config string
}

// The kinds of file in a folder.
const (
	kindImage   = "kernel image"
	kindVmlinux = "vmlinux"
	kindConfig  = "config"
	kindC       = "C reproducer"
	kindProgram = "syz reproducer"
	kindReport  = "report"
)

const maxFolderFiles = 200

// Disk images are gigabytes, and a guest needs none. A reproducer holds the images that it mounts.
var unneeded = regexp.MustCompile(`^(?:(?:non_bootable_)?disk|mount_)|\.(?:raw|img|qcow2)(?:\.|$)`)

// readFolder goes by the files' content, since a browser gives them names such as "text".
func readFolder(ctx context.Context, dir string) (*Subject, error) {
	files, err := sortFiles(ctx, dir)
	if err != nil {
		return nil, err
	}
	reproducer := cmp.Or(files[kindC], files[kindProgram])
	if reproducer == "" {
		return nil, fmt.Errorf("%s holds no reproducer, in C or with syzkaller's line of options", dir)
	}
	// Of a crash's own directory, the program is the one that says how often it crashes.
	if text, _ := disk.ReadInput(files[kindProgram], crash.MaxLogSize); repro.IsMeasured(text) {
		reproducer = files[kindProgram]
	}
	s, err := readFile(ctx, reproducer)
	if err != nil {
		return nil, err
	}
	if text, err := disk.ReadInput(files[kindReport], crash.MaxLogSize); err == nil {
		s.Report = crash.Filter{}.ParsePasted(text)
		s.Title = cmp.Or(s.Title, s.Report.Title)
	}
	s.Folder = Folder{Dir: dir, Config: files[kindConfig]}
	if image := cmp.Or(files[kindImage], files[kindVmlinux]); image != "" {
		s.Folder.Image, err = kernel.Gather(image, files[kindVmlinux], files[kindConfig])
	}
	return s, err
}

// sortFiles returns the path of each kind of file, uncompressed.
func sortFiles(ctx context.Context, dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxFolderFiles {
		return nil, fmt.Errorf("%s has over %d files; put those of one report in a folder", dir, maxFolderFiles)
	}
	files, names := map[string]string{}, map[string]string{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		_, notUnpacked := os.Stat(kernel.PlainName(path))
		isSpare := kernel.PlainName(path) != path && notUnpacked == nil || entry.Name() == crash.DraftFile
		if err != nil || !info.Mode().IsRegular() || isSpare || unneeded.MatchString(entry.Name()) {
			continue
		}
		path, err = kernel.Uncompressed(ctx, path)
		if err != nil {
			return nil, err
		}
		switch kind := kindOf(path); {
		case kind == "":
		case files[kind] == "":
			files[kind] = path
			names[kind] = entry.Name()
		case kind != kindReport:
			return nil, fmt.Errorf("%s has more than one %s, %s and %s; move one away",
				dir, kind, names[kind], entry.Name())
		}
	}
	return files, nil
}

func kindOf(path string) string {
	if _, err := kernel.FindImage(path); err == nil {
		if program, err := elf.Open(path); err == nil {
			program.Close()
			return kindVmlinux
		}
		return kindImage
	}
	text, _ := disk.ReadInput(path, crash.MaxLogSize)
	config, _ := kernel.ParseConfig(text)
	switch {
	case len(config) > 0:
		return kindConfig
	case cMain.MatchString(text):
		return kindC
	case repro.HasOptions(text):
		return kindProgram
	case crash.Filter{}.ParsePasted(text) != nil:
		return kindReport
	}
	return ""
}
