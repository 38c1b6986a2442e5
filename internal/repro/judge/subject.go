package judge

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/prog"
	"longtail/internal/repro"
)

// Subject is a file's text, or a crash of a workdir. It is read in steps, since its header says which
// descriptions its programs need.
type Subject struct {
	Name, Text string
	IsFile     bool
	// Saved is the crash. Of a repro.prog that lies among a crash's files, it has only the directory.
	Saved crash.Crash
	// Known is what the text says, and Setup what it is to be run in.
	Known   repro.Reproducer
	Setup   repro.Setup
	History repro.History
}

// Find takes a name for a file, or "-" for standard input, or else for a crash of a workdir.
func Find(name, workdir string) (_ *Subject, err error) {
	s := &Subject{}
	if info, statErr := os.Stat(name); name == "-" || statErr == nil && !info.IsDir() {
		s.Name = name
		s.IsFile = true
		whole, _ := filepath.Abs(name)
		dir, base := filepath.Split(whole)
		if _, err := os.Stat(filepath.Join(dir, "description")); err == nil && base == crash.ReproFile {
			s.Saved.Dir = dir
		}
		s.Text, err = disk.ReadInput(name, crash.MaxLogSize)
		return s, err
	}
	s.Saved, err = crash.NewStore(workdir).Find(name)
	if err != nil {
		return nil, fmt.Errorf("%s is no file, and %w", name, err)
	}
	s.Name = s.Saved.Path(crash.ReproFile)
	s.Text = s.Saved.ReproducerFile(crash.ReproFile)
	return s, nil
}

// IsReproducer reports whether the subject has been seen to crash a kernel, so that it can be judged.
func (s *Subject) IsReproducer() bool { return s.Saved.Reproduced || repro.IsMeasured(s.Text) }

// ReadSetup fills in the title and Setup.
func (s *Subject) ReadSetup() (err error) {
	s.Known, err = repro.ReadHeader(s.Text)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	s.Known.Title = cmp.Or(s.Saved.Title, s.Known.Title)
	first, err := repro.SetupOf(s.Saved)
	s.Setup = s.Known.SetupGiven(first)
	if s.IsFile {
		delete(s.Setup, "kernel")
	}
	return err
}

// ReadPrograms fills in the rest. A crash with no text gives those of its logs.
func (s *Subject) ReadPrograms(target *prog.Target) (err error) {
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
