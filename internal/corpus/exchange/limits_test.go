package exchange

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestADatabaseIsRefusedBeforeItIsInflated(t *testing.T) {
	data := EncodeDB(nil)
	record := EncodeDB([]string{strings.Repeat("a", prog.MaxTextSize)})[len(data):]
	for i := range maxCorpusSize/prog.MaxTextSize + 1 {
		// The key follows the magic number and its own length.
		binary.LittleEndian.PutUint32(record[8:], uint32(i))
		data = append(data, record...)
	}
	testenv.AllocatesUnder(t, 32, func() {
		if texts, err := ReadDB(bytes.NewReader(data)); len(texts) > 0 || err == nil ||
			!strings.Contains(err.Error(), "2 GiB") {
			t.Error(len(texts), err)
		}
	})
}

func TestADirectoryIsRefusedBeforeItIsRead(t *testing.T) {
	dir := t.TempDir()
	for i := range maxCorpusSize/prog.MaxTextSize + 1 {
		path := filepath.Join(dir, fmt.Sprint(i))
		if os.WriteFile(path, nil, 0o644) != nil || os.Truncate(path, prog.MaxTextSize) != nil {
			t.Fatal("cannot make", path)
		}
	}
	testenv.AllocatesUnder(t, 1, func() {
		if programs, err := Read(dir, FormatDir, nil); len(programs) > 0 || err == nil ||
			!strings.Contains(err.Error(), "2 GiB") {
			t.Error(len(programs), err)
		}
	})
}

func TestJSONIsCountedBeforeItIsDecoded(t *testing.T) {
	many := strings.Repeat("{},", 1<<20) + "{}"
	deep := strings.Repeat(`{"Array": {"pointers": [{"value": `, 2000) + "{}" + strings.Repeat("}]}}", 2000)
	for name, c := range map[string]struct{ text, want string }{
		"programs":        {`{"version": 1, "programs": [` + many + `]}`, "1000000 programs"},
		"another version": {`{"programs": [` + many + `], "version": 2}`, "version 2"},
		"arguments":       {`{"version": 1, "programs": [{"calls": [{"args": [` + many + `]}]}]}`, "262144 values"},
		"nesting":         {`{"version": 1, "programs": [{"calls": [{"args": [` + deep + `]}]}]}`, "nest more than"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.AllocatesUnder(t, 48, func() {
				texts, err := ReadJSON(strings.NewReader(c.text), nil)
				if got := fmt.Sprintf("%v %.100q", err, texts[:min(len(texts), 1)]); !strings.Contains(got, c.want) {
					t.Error(got)
				}
			})
		})
	}
}
