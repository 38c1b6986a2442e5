package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/patch"
)

// onPath returns a PATH whose longtail is the test's, and gives 'fuzz' some more flags.
func onPath(t *testing.T, fuzzFlags string) string {
	self, _ := filepath.Abs(os.Args[0])
	wrapper := writeFile(t, "longtail", fmt.Sprintf(`#!/bin/bash
		export LONGTAIL_TEST_MAIN=1
		case "$1 ${2-}" in
		fuzz*|"fleet join") set -- "$@" --accel tcg --vms 1 %s ;;
		repro*|shell*|bisect*|"crash trace"|"seed generate") set -- "$@" --accel tcg ;;
		esac
		exec %q "$@"`, fuzzFlags, self))
	if err := os.Chmod(wrapper, 0o755); err != nil {
		t.Fatal(err)
	}
	return "PATH=" + filepath.Dir(wrapper) + ":" + os.Getenv("PATH")
}

func mailOf(number, subject, diff string) string {
	return "From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\nFrom: Test <test@example.com>\n" +
		"Subject: [PATCH " + number + "] " + subject + "\n\n---\n" + diff + "\n"
}

func TestTheExampleJobBlamesAPatchOfASeries(t *testing.T) {
	t.Parallel()
	harmless := diffOf(t, "kernel/sys.c", `s/mask & S_IRWXUGO/mask \& 0777/`)
	short := diffOf(t, "kernel/groups.c", `s/gid, gidsetsize)/gid, gidsetsize - !!gidsetsize)/`)
	dir, path := t.TempDir(), onPath(t, "--enable setgroups,umask --max-crashes 1")
	job, _ := filepath.Abs("../../examples/ci.sh")
	script(t, dir, job+" "+writeFile(t, "good.mbox", mailOf("1/1", "Spell it out", harmless))+" kept first --max-execs 200", path)

	series := writeFile(t, "bad.mbox", mailOf("2/2", "Save a word", short)+mailOf("1/2", "Spell it out", harmless))
	output := script(t, dir, job+" "+series+" kept second || echo status $?", path)
	var report patch.Report
	text, _ := os.ReadFile(filepath.Join(dir, "second/patch.json"))
	if json.Unmarshal(text, &report) != nil || len(report.Crashes) == 0 || !strings.HasSuffix(output, "status 3\n") ||
		!strings.Contains(report.Crashes[0].Blame(), "Save a word") || !strings.Contains(output, "kept corpus") {
		t.Fatalf("%s\n%s", output, text)
	}
	script(t, dir, `grep -q '<failure' second/patch.junit.xml; jq -e '.runs[0].results[0].level == "error"' second/patch.sarif`)
}
