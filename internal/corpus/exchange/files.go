package exchange

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"longtail/internal/corpus"
	"longtail/internal/disk"
	"longtail/internal/prog"
)

// The formats of a corpus.
const (
	FormatDB   = "corpus.db"
	FormatDir  = "dir"
	FormatJSON = "corpus.json"
)

// Program is one program of a corpus, and what to call it in a message.
type Program struct {
	Name, Text string
}

// Locate returns the corpus that a path stands for, and its format. Another fuzzer's workdir stands
// for the corpus inside it.
func Locate(path string) (located, format string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", "", err
	case !info.IsDir() && filepath.Ext(path) == ".json":
		return path, FormatJSON, nil
	case !info.IsDir():
		return path, FormatDB, nil
	}
	for _, name := range []string{FormatDB, FormatJSON} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name), name, nil
		}
	}
	return path, FormatDir, nil
}

// Read returns the programs of a corpus, which it only reads. With an error, it returns those that
// could be read. A corpus.json names calls by their places in calls.
func Read(path, format string, calls []*prog.Syscall) (programs []Program, err error) {
	if format == FormatDir {
		return readDir(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var texts []string
	if format == FormatJSON {
		if info, err := file.Stat(); err == nil && info.Size() > maxJSONSize {
			return nil, fmt.Errorf("%s: %w", path, errJSONTooLarge)
		}
		texts, err = ReadJSON(file, calls)
	} else {
		texts, err = ReadDB(file)
	}
	for _, text := range texts {
		programs = append(programs, Program{corpus.Hash(text), text})
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return programs, err
}

// programFiles lists a directory's programs. With an error, it lists those that can be read.
func programFiles(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	problems := []error{err}
	var total int64
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(entry.Name(), ".") || err == nil && !info.Mode().IsRegular():
		case err != nil:
			problems = append(problems, err)
		case info.Size() > prog.MaxTextSize:
			tooLarge := fmt.Errorf("%s is over the limit of %d MiB for a program", path, prog.MaxTextSize>>20)
			problems = append(problems, tooLarge)
		default:
			paths, total = append(paths, path), total+info.Size()
		}
		if total > maxCorpusSize {
			return nil, fmt.Errorf("%s: %w", dir, errTooLarge)
		}
		if len(paths) > maxPrograms {
			return nil, fmt.Errorf("%s: %w", dir, errTooMany)
		}
	}
	return paths, errors.Join(problems...)
}

func readDir(dir string) (programs []Program, err error) {
	paths, err := programFiles(dir)
	problems := []error{err}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		programs = append(programs, Program{path, string(text)})
	}
	return programs, errors.Join(problems...)
}

// CheckNew refuses the path of a corpus.db to write, if there is something at it.
func CheckNew(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists, and its programs would be lost; import it and move it away, or name a new file",
			path)
	}
	return nil
}

// Write writes programs as a new corpus.db, or into a directory, each named by its hash.
func Write(path, format string, texts []string) error {
	if format == FormatDB {
		if err := CheckNew(path); err != nil {
			return err
		}
		return disk.WriteFile(path, EncodeDB(texts))
	}
	files := map[string]string{}
	for _, text := range texts {
		files[corpus.Hash(text)] = text
	}
	return disk.WriteFiles(path, files)
}
