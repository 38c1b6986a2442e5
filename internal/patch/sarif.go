package patch

import (
	"encoding/json"
	"net/url"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/version"
)

type object = map[string]any

// A message's brackets make links, and its braces stand for arguments. See sections 3.11.5 and 3.11.6 of SARIF 2.1.0.
var sarifText = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// SARIF words the report as findings at lines of the source: crashes, and the changed code that was not reached.
func (r *Report) SARIF() []byte {
	results := []object{}
	add := func(rule, level, text, file string, first, last int) object {
		result := object{"ruleId": rule, "level": level, "message": object{"text": sarifText.Replace(text)}}
		if file != "" {
			result["locations"] = []object{{"physicalLocation": object{
				"artifactLocation": object{"uri": (&url.URL{Path: file}).String()},
				"region":           object{"startLine": first, "endLine": last},
			}}}
		}
		results = append(results, result)
		return result
	}
	for _, c := range r.Crashes {
		level := "error"
		if c.Verdict == Preexisting {
			level = "note"
		}
		// Code scanning shows no finding that has no place.
		if c.File == "" && len(r.Lines) > 0 {
			c.File = r.Lines[0].Path
			c.Line = r.Lines[0].Number
		}
		result := add("crash", level, c.Title+" ("+c.summary()+")", c.File, c.Line, c.Line)
		result["partialFingerprints"] = object{"title/v1": crash.ID(c.Title)}
	}
	for _, run := range r.Runs(Unreached, NotBuilt) {
		first, last := run.Lines[0], run.Lines[len(run.Lines)-1]
		text := strings.TrimSuffix("No program ran this: "+first.Reason, ": ")
		add(first.State, "warning", text, first.Path, first.Number, last.Number)
	}
	rule := func(id, text string) object { return object{"id": id, "shortDescription": object{"text": text}} }
	driver := object{"name": "longtail", "version": version.String(), "rules": []object{
		rule("crash", "The patched kernel has crashed"),
		rule(Unreached, "No program has run this changed code"),
		rule(NotBuilt, "The kernel's config leaves this changed code out"),
	}}
	text, _ := json.MarshalIndent(object{
		"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"runs": []object{{"tool": object{"driver": driver}, "results": results}},
	}, "", "  ")
	return append(text, '\n')
}
