package kernel

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestARebuiltImageGivesItsNewConfig(t *testing.T) {
	path, built := filepath.Join(t.TempDir(), "Image"), time.Now()
	for _, value := range []string{"y", "m"} {
		image := bytes.NewBufferString("IKCFG_ST")
		packer, _ := gzip.NewWriterLevel(image, gzip.NoCompression)
		_, _ = packer.Write([]byte("CONFIG_TUN=" + value + "\n"))
		_ = packer.Close()
		if err := os.WriteFile(path, image.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
		built = built.Add(time.Second)
		if err := os.Chtimes(path, built, built); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			config, err := embeddedConfig(path)
			if err != nil || config["TUN"] != value {
				t.Fatalf("got %v, %v; want TUN=%s", config, err, value)
			}
			// A caller may change what it has been given.
			clear(config)
		}
	}
}
