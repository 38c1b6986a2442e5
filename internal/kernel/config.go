package kernel

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
)

// Config maps option names, without CONFIG_, to their values. An option that is off has "n" or none.
type Config map[string]string

var (
	setOption   = regexp.MustCompile(`^CONFIG_(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s#]+)\s*(?:#.*)?$`)
	unsetOption = regexp.MustCompile(`^#\s*CONFIG_(\w+)\s+is not set$`)
)

// ParseConfig reads a .config file or a fragment of one.
func ParseConfig(text string) (Config, *diag.Error) {
	config := Config{}
	for i, line := range strings.Split(diag.Normalize(text), "\n") {
		line = strings.TrimSpace(line)
		if match := setOption.FindStringSubmatch(line); match != nil {
			config[match[1]] = match[2]
		} else if match := unsetOption.FindStringSubmatch(line); match != nil {
			config[match[1]] = "n"
		} else if line != "" && line[0] != '#' {
			return nil, &diag.Error{
				Line: i + 1, Col: 1, Message: "this is no kernel option", Source: line,
				Hint: "write CONFIG_NAME=value, in UTF-8",
			}
		}
	}
	return config, nil
}

// String returns the options as a fragment, sorted by name.
func (c Config) String() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if c[name] == "n" {
			fmt.Fprintf(&b, "# CONFIG_%s is not set\n", name)
		} else {
			fmt.Fprintf(&b, "CONFIG_%s=%s\n", name, c[name])
		}
	}
	return b.String()
}

func (c Config) unmetBy(got Config) []string {
	var unmet []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if got[name] != c[name] && (c[name] != "n" || got[name] != "") {
			unmet = append(unmet, "CONFIG_"+name+"="+c[name])
		}
	}
	return unmet
}

// maxConfigSize is ten times a distribution's configuration.
const maxConfigSize = 4 << 20

func readConfig(name string, r io.Reader) (Config, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxConfigSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(text) > maxConfigSize {
		return nil, fmt.Errorf("%s is no kernel configuration: it is over the limit of %d MiB", name, maxConfigSize>>20)
	}
	config, problem := ParseConfig(string(text))
	if problem != nil {
		problem.File = name
		return nil, problem
	}
	return config, nil
}

func readConfigFile(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readConfig(path, file)
}

func readFragments(paths []string) (Config, error) {
	all := Config{}
	for _, path := range paths {
		fragment, err := readConfigFile(path)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, fragment)
	}
	return all, nil
}

func (c Config) hasModules() bool { return slices.Contains(slices.Collect(maps.Values(c)), "m") }
