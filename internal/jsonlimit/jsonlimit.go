// Package jsonlimit bounds what decoding JSON can cost. A limit on its bytes does not: encoding/json makes
// a whole struct, of perhaps hundreds of bytes, for each "{}," or "0," of a list.
package jsonlimit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Limits bounds a JSON text. Values counts the elements of all lists and objects.
type Limits struct{ Values, Depth int }

// Check allocates nothing, and leaves the syntax to the decoder.
func (l Limits) Check(text []byte) error {
	values, depth, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == ',':
			values++
		case c == '[' || c == '{':
			values++
			depth++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
		if values > l.Values {
			return fmt.Errorf("it is over the limit of %d values", l.Values)
		}
		if depth > l.Depth {
			return fmt.Errorf("its values nest more than %d deep", l.Depth)
		}
	}
	return nil
}

// Unmarshal is json.Unmarshal for a text within the limits.
func (l Limits) Unmarshal(text []byte, value any) error {
	if err := l.Check(text); err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// Skipped takes the place of a value, and has no size. So a []Skipped counts a list for nothing.
type Skipped struct{}

// UnmarshalJSON accepts anything.
func (*Skipped) UnmarshalJSON([]byte) error { return nil }

// Each takes the place of a list, and is called for one element at a time. Its first error ends the decoding.
// An element's text is valid only during the call.
type Each func(element []byte) error

// UnmarshalJSON visits the elements.
func (visit *Each) UnmarshalJSON(list []byte) error {
	if string(list) == "null" {
		return nil
	}
	if list[0] != '[' {
		return errors.New("a list is expected")
	}
	decoder := json.NewDecoder(bytes.NewReader(list))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		err = decoder.Decode((*element)(visit))
	}
	return err
}

type element Each

func (visit *element) UnmarshalJSON(text []byte) error { return (*visit)(text) }
