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

func readDir(dir string) (programs []Program, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, problem := os.Stat(path)
		if strings.HasPrefix(entry.Name(), ".") || problem == nil && !info.Mode().IsRegular() {
			continue
		}
		if problem == nil && info.Size() > prog.MaxTextSize {
			problem = fmt.Errorf("%s is over the limit of %d MiB for a program", path, prog.MaxTextSize>>20)
		}
		var text []byte
		if problem == nil {
			text, problem = os.ReadFile(path)
		}
		if err = errors.Join(err, problem); problem == nil {
			programs = append(programs, Program{path, string(text)})
		}
	}
	return programs, err
}

// CheckNew refuses the path of a corpus.db to write, if there is something at it.
func CheckNew(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists, and its programs would be lost; import it and move it away, or name a new file", path)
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
