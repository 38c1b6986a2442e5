package crash

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"longtail/internal/disk"
)

// Files of a crash's directory. Those of the reproducer have syzkaller's names.
const (
	ReproFile       = "repro.prog"
	ReproCFile      = "repro.cprog"
	ReproReportFile = "repro.report"
	// ImagesFile holds a crash's Images.
	ImagesFile = "repro.fsck"
	// GivenFile is the reproducer of someone else's that has given the crash, in C or as a program.
	GivenFile  = "repro.given"
	ConfigFile = "kernel.config"
	// SetupFile holds the flags of the run that first saw the crash.
	SetupFile = "setup.json"
	// DetailsFile comes once the report has been symbolised.
	DetailsFile = "details.json"
)

// Path returns the path of one of the crash's files.
func (c Crash) Path(name string) string { return filepath.Join(c.Dir, name) }

// Read returns one of the crash's files, or "" if it has none of that name. No link leads out of its directory.
func (c Crash) Read(name string) string {
	file, err := os.OpenInRoot(c.Dir, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, MaxLogSize))
	return string(text)
}

// Write saves files in turn, each given by its name and text. Empty ones are left out.
func (c Crash) Write(files ...[2]string) error {
	err := disk.MkdirAll(c.Dir)
	for _, file := range files {
		if err == nil && file[1] != "" {
			err = disk.WriteFile(c.Path(file[0]), []byte(file[1]))
		}
	}
	return err
}

// Describe saves the symbolised form of the first report, and what that has shown.
func (c Crash) Describe(report *Report) error {
	details, _ := json.Marshal(report.Details)
	return c.Write([2]string{"report0", report.Text}, [2]string{DetailsFile, string(details) + "\n"})
}

// Logs names the crash's logs, oldest first.
func (c Crash) Logs() []string {
	names, _ := fs.Glob(os.DirFS(c.Dir), "log[0-9]*")
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return names
}
