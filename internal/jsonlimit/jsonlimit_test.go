package jsonlimit

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
)

func TestOnlyWhatIsOutsideStringsCounts(t *testing.T) {
	for text, fits := range map[string]bool{
		`[1, 2, 3]`: true, `[1, 2, 3, 4]`: false, `{"a": [1, 2]}`: true, `[[[]]]`: false,
		`["[[[,,,,"]`: true, `["\",,,,"]`: true, `["\\", 2, 3, 4]`: false, `["]]", [[]]]`: false,
	} {
		if err := (Limits{Values: 3, Depth: 2}).Unmarshal([]byte(text), new(any)); (err == nil) != fits {
			t.Error(text, err)
		}
	}
}

func TestEachStopsAtTheFirstError(t *testing.T) {
	enough := errors.New("enough")
	var seen []string
	file := struct{ List Each }{func(element []byte) error {
		seen = append(seen, string(element))
		if len(seen) == 3 {
			return enough
		}
		return nil
	}}
	err := json.Unmarshal([]byte(`{"list": [{"a": [1]}, null, "]", 4]}`), &file)
	if !errors.Is(err, enough) || !slices.Equal(seen, []string{`{"a": [1]}`, "null", `"]"`}) {
		t.Error(seen, err)
	}
	if json.Unmarshal([]byte(`{"list": {}}`), &file) == nil {
		t.Error("an object passes for a list")
	}
}
