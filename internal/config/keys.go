package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/jsonlimit"
)

// keys holds a file's values by dotted name until they are taken, so that none is dropped unseen.
type keys struct {
	file   string
	values map[string]json.RawMessage
	err    error
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*`)

func parseKeys(file, text string) (*keys, error) {
	text = commentLine.ReplaceAllString(diag.Normalize(text), "")
	k := &keys{file: file, values: map[string]json.RawMessage{}}
	if err := limits.Check([]byte(text)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var top map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &top)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(syntax.Offset-1, 0)]
		line := strings.Count(before, "\n")
		return nil, &diag.Error{
			File: file, Line: line + 1, Col: len(before) - strings.LastIndexByte(before, '\n'), Message: err.Error(),
			Source: strings.Split(text, "\n")[line],
			Hint:   "a config is JSON in UTF-8, with no trailing commas; a comment is a line that starts with #",
		}
	}
	if err != nil || top == nil {
		return nil, fmt.Errorf("%s: a config is one JSON object", file)
	}
	k.add("", top)
	for _, section := range []string{"vm", "experimental"} {
		var inner map[string]json.RawMessage
		k.take(section, &inner)
		k.add(section+".", inner)
	}
	return k, nil
}

// add takes names in any letter case, as syz-manager does.
func (k *keys) add(prefix string, values map[string]json.RawMessage) {
	for name, value := range values {
		key := prefix + strings.ToLower(name)
		k.check(!k.has(key), key, "it is there twice, in different letter case; remove one")
		k.values[key] = value
	}
}

func (k *keys) has(key string) bool { return k.values[key] != nil }

func (k *keys) take(key string, place any) {
	value, ok := k.values[key]
	delete(k.values, key)
	if !ok {
		return
	}
	err := json.Unmarshal(value, place)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		k.check(false, key, fmt.Sprintf("expected %v, found a %s", mismatch.Type, mismatch.Value))
	} else if err != nil {
		k.check(false, key, err.Error())
	}
}

func (k *keys) check(ok bool, key, problem string) {
	if !ok {
		k.err = errors.Join(k.err, fmt.Errorf("%s: %s: %s", k.file, key, problem))
	}
}

func (k *keys) left() []string { return slices.Sorted(maps.Keys(k.values)) }

// limits has room for a list of every call, many times over.
var limits = jsonlimit.Limits{Values: 1 << 17, Depth: 100}
