package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/bisect"
	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/doctor"
	"longtail/internal/kernel"
	"longtail/internal/module"
	"longtail/internal/patch"
	"longtail/internal/repro"
	"longtail/internal/seed"
	"longtail/internal/seed/attach"
	"longtail/internal/shell"
)

func readDoc(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func allMatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

const quotedName = "`([\\w.]+)`"

// listedNames returns those in the first column of a page's tables.
func listedNames(page string) []string {
	return allMatches(quotedName, strings.Join(allMatches(`(?m)^\| (.*?) \|`, page), " "))
}

const flagsPage = `# Commands and flags

This lists every command and flag. A command's own help has the same text, and examples:

    longtail fuzz --help

All commands take ` + "`--json`, for [results as JSON](json.md), and `--log-level`. `longtail --version` gives the version and commit." + `

## Commands

| Command | Does |
|---|---|
%s
## Flags

| Flag | Meaning | Commands |
|---|---|---|
%s`

func describeFlags(root *cobra.Command) string {
	cell := strings.NewReplacer("|", `\|`, "*", `\*`, "$", `\$`).Replace
	var commands, flags strings.Builder
	users := map[[2]string][]string{}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "longtail ")
		if !cmd.HasSubCommands() && !cmd.Hidden {
			use := name + strings.TrimPrefix(cmd.Use, cmd.Name())
			fmt.Fprintf(&commands, "| `%s` | %s |\n", strings.ReplaceAll(use, "|", `\|`), cell(cmd.Short))
		}
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(flag)
			if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
				usage += " (default: " + flag.DefValue + ")"
			}
			row := [2]string{strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value)), usage}
			users[row] = append(users[row], name)
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
	for _, row := range slices.SortedFunc(maps.Keys(users), func(a, b [2]string) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]))
	}) {
		fmt.Fprintf(&flags, "| `%s` | %s | %s |\n", row[0], cell(row[1]), strings.Join(users[row], ", "))
	}
	return fmt.Sprintf(flagsPage, commands.String(), flags.String())
}

func TestTheReferenceOfFlags(t *testing.T) {
	want := describeFlags(new(app).rootCommand())
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile("../../docs/flags.md", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readDoc(t, "docs/flags.md") != want {
		t.Error("docs/flags.md is out of date; run this test with UPDATE=1")
	}
}

func TestTheReferenceOfConfigKeys(t *testing.T) {
	source := readDoc(t, "internal/config/config.go")
	read := slices.Concat(allMatches(`"([\w.]+)":\s+&`, source), allMatches(`take\("([\w.]+)"`, source))
	listed := listedNames(readDoc(t, "docs/config.md"))
	slices.Sort(read)
	slices.Sort(listed)
	if !slices.Equal(slices.Compact(read), listed) {
		t.Errorf("the code reads\n%v\nand the page lists\n%v", read, listed)
	}
}

// jsonNames returns the names of a type's fields, at any depth.
func jsonNames(t reflect.Type) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			names = append(names, name)
		}
		// The page describes a crash once.
		if (name != "" || field.Anonymous) && name != "-" && name != "crash" {
			names = append(names, jsonNames(field.Type)...)
		}
	}
	return names
}

func TestTheReferenceOfJSON(t *testing.T) {
	results := map[string][]any{
		"fuzz": {campaign.Status{}}, "fuzz --patch": {patch.Report{}}, "fuzz --module": {module.Report{}},
		"crash list, show and parse": {listedCrash{}, crash.Report{}},
		"repro":                      {repro.Verification{}, reproResult{}},
		"crash trace":                {repro.Trace{}}, "shell": {shell.Result{}}, "bisect": {bisect.Result{}}, "run": {runResult{}},
		"calls":                  {campaign.CallState{}},
		"cover":                  {report.Listing{}, report.Gap{}, report.SourceLine{}, report.Comparison{}, corpus.Program{}},
		"kernel build and check": {kernel.Built{}}, "doctor": {doctor.Check{}},
		"seed list, generate and attach": {seed.Verdict{}, generated{}, attach.Summary{}},
		"seed evaluate":                  {evaluation{}},
		"prog":                           {progCheckResult{}, repairResult{}}, "corpus": {importResult{}, reference{}},
		"desc": {descCheckResult{}, descGenerateResult{}}, "Other commands": {crash.Attachment{}},
	}
	// The commands add a few fields of their own.
	var source string
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			source += readDoc(t, "internal/cli/"+file)
		}
	}
	added := slices.Concat(allMatches(`json:"(\w+)`, source), allMatches(`"(\w+)":`, source))
	for _, section := range strings.Split(readDoc(t, "docs/json.md"), "\n## ")[1:] {
		title, text, _ := strings.Cut(section, "\n")
		described := allMatches(quotedName, text)
		if title == "seed evaluate" {
			described = append(described, jsonNames(reflect.TypeFor[seed.Verdict]())...)
		}
		var fields []string
		for _, result := range results[title] {
			fields = append(fields, jsonNames(reflect.TypeOf(result))...)
		}
		for _, name := range fields {
			if !slices.Contains(described, name) {
				t.Errorf("%s: %s is not described", title, name)
			}
		}
		for _, name := range listedNames(text) {
			if !slices.Contains(fields, name) && !slices.Contains(added, name) {
				t.Errorf("%s: there is no field %s", title, name)
			}
		}
		delete(results, title)
	}
	if len(results) > 0 {
		t.Error("no section for", slices.Collect(maps.Keys(results)))
	}
}
