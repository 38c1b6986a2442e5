package crash

import (
	"os"
	"regexp"

	"golang.org/x/sys/unix"

	"longtail/internal/diag"
	"longtail/internal/disk"
)

// DraftFile holds what a search for a reproducer has found so far. It is there until the last stage ends.
const DraftFile = "repro.draft"

// derivedFiles say something of one program, and so never outlive it.
var derivedFiles = []string{ReproCFile, UnprivilegedFile, ReproReportFile, ImagesFile, "repro.log", "repro.stats"}

var neverCrashed = regexp.MustCompile(`(?m)^\s*#\s*Crashed in 0 of `)

func (c Crash) hasReproducer() bool { return reproduces(c.Read(ReproFile)) }

// reproduces is false of a program that crashed in none of its measured runs.
func reproduces(program string) bool {
	return program != "" && !neverCrashed.MatchString(diag.Normalize(program))
}

// Settled reports whether the crash has a reproducer that has been through all stages.
func (c Crash) Settled() bool {
	_, err := os.Stat(c.Path(DraftFile))
	return err != nil && c.hasReproducer()
}

// ReproducerFile is Read for the reproducer and what came from it. It gives "" unless the crash is reproduced.
func (c Crash) ReproducerFile(name string) string {
	if !c.Reproduced {
		return ""
	}
	return c.Read(name)
}

// SetReproducer saves a program, and then files that came from it. Those of another program go first,
// so that a kill at any point leaves none of them beside the wrong one.
func (c Crash) SetReproducer(program string, derived ...[2]string) error {
	return c.Locked(func() error {
		if old := c.Read(ReproFile); old != program {
			for _, name := range derivedFiles {
				// With no earlier program, this one is from the crash's first showing.
				if name == UnprivilegedFile && old == "" {
					continue
				}
				if err := c.Remove(name); err != nil {
					return err
				}
			}
			derived = append([][2]string{{ReproFile, program}}, derived...)
		}
		return c.Write(derived...)
	})
}

// AdoptReproducer saves one that was found elsewhere, unless the crash has a settled one of its own.
func (c Crash) AdoptReproducer(program string, derived ...[2]string) (adopted bool, err error) {
	if !reproduces(program) || c.Settled() {
		return false, nil
	}
	// Until the last file is there, the draft marks the reproducer as unfinished.
	if err := c.Write([2]string{DraftFile, "# Stage: measured\n" + program}); err != nil {
		return false, err
	}
	if err := c.SetReproducer(program, derived...); err != nil {
		return false, err
	}
	return true, c.Remove(DraftFile)
}

// AddToReproducer saves files that came from a program, unless another has taken its place.
func (c Crash) AddToReproducer(program string, derived ...[2]string) error {
	return c.Locked(func() error {
		if c.Read(ReproFile) != program {
			return nil
		}
		return c.Write(derived...)
	})
}

// Locked runs work while no other process or goroutine changes the reproducer.
func (c Crash) Locked(work func() error) error {
	dir, err := os.Open(c.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// NFS cannot lock a directory. The order of the writes still holds there.
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	return work()
}

// Remove removes one of the crash's files for good, if it is there.
func (c Crash) Remove(name string) error { return disk.Remove(c.Path(name)) }
