package judge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
)

// Subject is a file's text, or a crash of a workdir. It is read in steps, since its header says which
// descriptions its programs need.
type Subject struct {
	Name, Text string
	IsFile     bool
	// IsC is set if Text is a C file.
	IsC bool
	// Title and Report are what is known of the crash of someone else's reproducer. Report may be nil.
	Title  string
	Report *crash.Report
	// Folder is set if the text came with a kernel, or with its config.
	Folder Folder
	// Saved is the crash. Of a repro.prog that lies among a crash's files, it has only the directory.
	Saved crash.Crash
	// Known is what the text says, and Setup what it is to be run in.
	Known   repro.Reproducer
	Setup   repro.Setup
	History repro.History
}

// Find takes a name for a file, "-" for standard input, a folder of a report's files, or else a crash of a workdir.
func Find(ctx context.Context, name, workdir string) (_ *Subject, err error) {
	info, statErr := os.Stat(name)
	if name == "-" || statErr == nil && !info.IsDir() {
		return readFile(ctx, name)
	}
	if statErr == nil {
		// A driver's directory can have a name that is a part of its crash's title.
		if _, noCrash := crash.NewStore(workdir).Find(name); noCrash != nil {
			return readFolder(ctx, name)
		}
	}
	s := &Subject{}
	s.Saved, err = crash.NewStore(workdir).Find(name)
	if err != nil {
		return nil, fmt.Errorf("%s is no file, and %w", name, err)
	}
	s.Name = s.Saved.Path(crash.ReproFile)
	s.Text = s.Saved.ReproducerFile(crash.ReproFile)
	if given := s.Saved.Read(crash.GivenFile); s.Text == "" && given != "" {
		s.Name = s.Saved.Path(crash.GivenFile)
		s.Text = given
		s.IsC = cMain.MatchString(given)
	}
	return s, nil
}

var cMain = regexp.MustCompile(`(?m)^\s*(?:(?:int|void)\s+)?main\s*\([^)]*\)\s*\{`)

// ownC matches the top of a C form that longtail has written.
var ownC = regexp.MustCompile(`^// (.+)\n// It can crash the kernel`)

func readFile(ctx context.Context, name string) (_ *Subject, err error) {
	s := &Subject{Name: name, IsFile: true}
	whole, _ := filepath.Abs(name)
	dir, base := filepath.Split(whole)
	if _, err := os.Stat(filepath.Join(dir, "description")); err == nil && strings.HasPrefix(base, "repro.") {
		s.Saved.Dir = dir
	}
	if name != "-" {
		name, err = kernel.Uncompressed(ctx, name)
	}
	if err == nil {
		s.Text, err = disk.ReadInput(name, crash.MaxLogSize)
	}
	s.IsC = filepath.Ext(name) == ".c" || cMain.MatchString(s.Text)
	if top := ownC.FindStringSubmatch(diag.Normalize(s.Text)); top != nil && !strings.HasPrefix(top[1], "A program in C") {
		s.Title = diag.Printable(top[1])
	}
	return s, err
}

// IsForeign reports whether the subject is a reproducer that longtail has not measured.
func (s *Subject) IsForeign() bool {
	return s.IsC || repro.HasOptions(s.Text) && !repro.IsMeasured(s.Text) && !s.Saved.Reproduced
}

// IsReproducer reports whether the subject has been seen to crash a kernel, so that it can be judged.
func (s *Subject) IsReproducer() bool {
	return s.Saved.Reproduced || repro.IsMeasured(s.Text) || s.IsForeign()
}

// ReadSetup fills in the title and Setup.
func (s *Subject) ReadSetup() (err error) {
	if !s.IsC {
		s.Known, err = repro.ReadHeader(s.Text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	s.Known.Title = cmp.Or(s.Saved.Title, s.Title, s.Known.Title)
	first, err := repro.SetupOf(s.Saved)
	s.Setup = s.Known.SetupGiven(first)
	if s.IsFile {
		s.Setup["kernel"] = s.Folder.Image
	}
	return err
}

// ReadPrograms fills in the rest. A crash with no text gives those of its logs.
func (s *Subject) ReadPrograms(target *prog.Target) (err error) {
	if s.IsC {
		return nil
	}
	if s.Text == "" && !s.IsFile {
		s.History, err = repro.HistoryOf(target, s.Saved, 0)
		return err
	}
	title := s.Known.Title
	s.Known, s.History, err = repro.Read(target, s.Text)
	s.Known.Title = title
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

// AsC returns the subject as a C file: its own, or else its programs with all that may help them crash.
func (s *Subject) AsC() (string, error) {
	if s.IsC {
		return s.Text, nil
	}
	if confirmed := s.Saved.ReproducerFile(crash.ReproCFile); confirmed != "" {
		return confirmed, nil
	}
	if !s.IsFile && !s.IsReproducer() {
		return "", fmt.Errorf("%s has no reproducer yet; 'longtail repro %.8s' looks for one", s.Saved.Title, s.Saved.ID)
	}
	options := repro.COptions{Sandbox: true, Threaded: true, Repeat: s.Known.Rounds > 1, User: s.Known.Sandbox}
	return repro.C(s.Known.Title, s.Known.Recipe, options)
}
