package kernel

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// ReadConfig returns the configuration of a kernel, given as an image, a build directory or a
// .config file.
func ReadConfig(path string) (Config, error) {
	image, err := FindImage(path)
	if info, statErr := os.Stat(path); err != nil && statErr == nil {
		if info.IsDir() {
			path = filepath.Join(path, ".config")
		}
		config, configErr := readConfigFile(path)
		if len(config) > 0 || configErr != nil && strings.Contains(filepath.Base(path), "config") && !info.IsDir() {
			return config, configErr
		}
	}
	if err != nil {
		return nil, err
	}
	config, err := embeddedConfig(image)
	if err == nil {
		return config, nil
	}
	dir, name := filepath.Split(image)
	for _, beside := range []string{strings.Replace(name, "vmlinuz", "config", 1), ".config", "../../../.config"} {
		if config, _ := readConfigFile(filepath.Join(dir, beside)); len(config) > 0 {
			return config, nil
		}
	}
	return nil, err
}

// Unpacking a large kernel takes a second and hundreds of megabytes, and each crash asks for the config again.
var embeddedConfigs, _ = lru.New[string, func() (Config, error)](8)

// embeddedConfig reads what CONFIG_IKCONFIG stores in a kernel.
func embeddedConfig(image string) (Config, error) {
	info, err := os.Stat(image)
	if err != nil {
		return nil, err
	}
	key := digest(image, info.Size(), info.ModTime().UnixNano())
	read, known := embeddedConfigs.Get(key)
	if !known {
		read = sync.OnceValues(func() (Config, error) { return unpackConfig(image) })
		embeddedConfigs.Add(key, read)
	}
	config, err := read()
	return maps.Clone(config), err
}

func unpackConfig(image string) (Config, error) {
	data, err := unpacked(image)
	if err != nil {
		return nil, err
	}
	_, packed, _ := bytes.Cut(data, []byte("IKCFG_ST"))
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if errors.Is(err, io.EOF) || errors.Is(err, gzip.ErrHeader) {
		return nil, fmt.Errorf(
			"%s does not carry its configuration (CONFIG_IKCONFIG), and none lies beside it; pass its .config file",
			image)
	}
	if err != nil {
		return nil, err
	}
	text.Multistream(false)
	return readConfig(image, text)
}
