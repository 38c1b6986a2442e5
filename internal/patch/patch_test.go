package patch

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/kernel"
)

const (
	oldText = "int f(int x)\n{\n\tif (x)\n\t\treturn 1;\n\tlock();\n\twork();\n\treturn 0;\n}\n"
	newText = "int f(int x)\n{\n\tif (x)\n\t\treturn 2;\n\tlock();\n\treturn 0;\n}\n"
	change  = "--- a/fs/f.c\n+++ b/fs/f.c\n@@ -2,7 +2,6 @@\n {\n \tif (x)\n-\t\treturn 1;\n+\t\treturn 2;\n \tlock();\n-\twork();\n \treturn 0;\n }\n"
)

func treeWith(t *testing.T, text string) string {
	tree := t.TempDir()
	if err := os.CopyFS(tree, fstest.MapFS{"fs/f.c": {Data: []byte(text)}}); err != nil {
		t.Fatal(err)
	}
	return tree
}

func expectChange(t *testing.T, p *Patch, err error, offset int) {
	t.Helper()
	if err != nil || len(p.Files) != 1 || !slices.Equal(p.Files[0].Added, []int{4 + offset}) ||
		!slices.Equal(p.Files[0].Gaps, []int{6 + offset}) {
		t.Fatalf("%v: %+v", err, p)
	}
}

func TestADiffIsReadHoweverItWasSaved(t *testing.T) {
	const mail = "From a@example.org Thu Jan  1 00:00:00 1970\nFrom: A <a@example.org>\nSubject: [PATCH] f\n"
	inBase64 := "Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(change)) + "\n"
	bare := strings.NewReplacer("a/fs", "fs", "b/fs", "fs").Replace(change)
	for name, diff := range map[string]string{
		"no prefix": "diff --git fs/f.c fs/f.c\n" + bare,
		"diff -u":   strings.Replace(bare, "f.c", "f.c.orig", 1),
		"quoted-printable": mail + "Content-Transfer-Encoding: quoted-printable\n\nWhy.\n---\n" +
			strings.NewReplacer("\t", "=09", "return", "ret=\nurn").Replace(change),
		"base64, after a cover letter": mail + "\nAll of it.\n\n" + mail + inBase64,
		"attached": mail + "Content-Type: multipart/mixed; boundary=x\n\n--x\nContent-Type: text/plain\n\nWhy.\n" +
			"--x\nContent-Type: text/x-patch\n" + inBase64 + "--x--\n",
		"clean": change, "CRLF": strings.ReplaceAll(change, "\n", "\r\n"), "BOM": "\ufeff" + change,
		"coloured":        "\x1b[1m" + strings.ReplaceAll(change, "\n", "\x1b[m\n\x1b[32m"),
		"from a web page": strings.ReplaceAll(change, " ", "\u00a0"),
		"no last newline": strings.TrimSuffix(change, "\n"),
		"padded":          strings.ReplaceAll(change, "\n", "  \n"),
		"mail": "From: A <a@example.org>\nSubject: [PATCH] f\n\nWhy.\n---\n fs/f.c | 3 +--\n\n" + change +
			"-- \n2.39.5\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			tree := treeWith(t, oldText)
			p, err := FromDiff(t.Context(), tree, name, diff)
			expectChange(t, p, err, 0)
			if left, _ := os.ReadFile(filepath.Join(tree, "fs/f.c")); string(p.After["fs/f.c"]) != newText ||
				p.Before != nil || string(left) != oldText {
				t.Errorf("%+v\n%s", p, left)
			}
		})
	}
}

func TestADiffKeepsTheSourcesOwnEscapesAndSpaces(t *testing.T) {
	odd := strings.NewReplacer("return 2;", "return 2; /* \x1b[1m\u00a0 */")
	p, err := FromDiff(t.Context(), treeWith(t, oldText), "odd", odd.Replace(change))
	expectChange(t, p, err, 0)
	if got := string(p.After["fs/f.c"]); got != odd.Replace(newText) {
		t.Errorf("%q", got)
	}
}

func TestANewFileLandsInItsPlaceWithOrWithoutAPrefix(t *testing.T) {
	for _, path := range []string{"b/fs/g/g.c", "fs/g/g.c"} {
		p, err := FromDiff(t.Context(), treeWith(t, oldText), "p", "--- /dev/null\n+++ "+path+"\n@@ -0,0 +1 @@\n+x\n")
		if err != nil || len(p.Files) != 1 || p.Files[0].Path != "fs/g/g.c" {
			t.Errorf("%s: %v %+v", path, err, p)
		}
	}
}

func TestADiffMayBeAppliedAlreadyOrLieAtAnOffset(t *testing.T) {
	p, err := FromDiff(t.Context(), treeWith(t, newText), "p", change)
	expectChange(t, p, err, 0)
	if p.After != nil || string(p.Before["fs/f.c"]) != oldText {
		t.Errorf("%+v", p)
	}
	p, err = FromDiff(t.Context(), treeWith(t, "\n\n\n"+oldText), "p", change)
	expectChange(t, p, err, 3)
}

func TestABadDiffIsExplained(t *testing.T) {
	for diff, want := range map[string]string{
		"":                                      "no diff that git can read",
		strings.ReplaceAll(change, "lock", "l"): "does not apply",
		"--- /dev/null\n+++ b/../out.c\n@@ -0,0 +1 @@\n+x\n": "outside the source",
	} {
		if _, err := FromDiff(t.Context(), treeWith(t, oldText), "p", diff); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", diff, err)
		}
	}
}

func TestARangeNeedsNoCheckout(t *testing.T) {
	tree := treeWith(t, oldText)
	script := exec.Command("sh",
		"-ec", `commit() { git add .; git -c user.name=t -c user.email=t@example.org commit -qm "$1"; }
		git init -qb base; commit old; git checkout -qb fix; printf %s "$0" >fs/f.c; commit new; git checkout -q base; touch later; commit later`, newText)
	script.Dir = tree
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	for _, name := range []string{"base..fix", "base...fix", "fix"} {
		p, err := FromRange(t.Context(), tree, name)
		expectChange(t, p, err, 0)
		if !reflect.DeepEqual(p.After, kernel.Overlay{"fs/f.c": []byte(newText), "later": nil}) ||
			!reflect.DeepEqual(p.Before, kernel.Overlay{"later": nil}) {
			t.Errorf("%s: %+v", name, p)
		}
	}
	for _, name := range []string{"nothing", "--output=x..fix"} {
		if _, err := FromRange(t.Context(), tree, name); err == nil ||
			!strings.Contains(err.Error(), "is no file, nor a range") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAReportSaysHowFarProgramsCame(t *testing.T) {
	p, err := FromDiff(t.Context(), treeWith(t, oldText), "p", change)
	expectChange(t, p, err, 0)
	file := &codemap.File{
		Path: "fs/f.c", Lines: []codemap.Line{
			{Number: 3, Blocks: []int32{0}}, {Number: 4, Blocks: []int32{1}}, {Number: 6, Blocks: []int32{2}},
		},
	}
	file.Functions = []codemap.Function{{Name: "f", File: file, Start: 1, Lines: file.Lines}}
	code := &codemap.Map{Files: []*codemap.File{file}, Blocks: []codemap.Block{{Key: 10}, {Key: 20}, {Key: 30}}}
	r := NewReport(p, kernel.Gates{Source: fstest.MapFS{}})
	if targets := r.Locate(p, code); len(targets) != 1 || len(targets[0].Wanted) != 2 {
		t.Fatalf("%+v", targets)
	}
	r.Judge(report.New(code, []uint32{10, 30}), nil)
	if r.Lines[0].Reason != "programs came as far as line 3" || r.Lines[1].State != Reached ||
		!r.Lines[1].AfterRemoval {
		t.Errorf("%+v", r.Lines)
	}
	missed := NewReport(p, kernel.Gates{Source: fstest.MapFS{}})
	missed.Locate(p, code)
	missed.Judge(report.New(code, []uint32{10}), nil)
	if r.Untested() || !missed.Untested() {
		t.Errorf("%s\n%s", r.Headline(), missed.Headline())
	}
	r.Judge(report.New(code, nil), []string{" f+0x1/0x2 fs/f.c:4\n"})
	if r.Counts[Reached] != 2 {
		t.Errorf("a line in a crash's stack was not counted: %+v", r.Lines)
	}
	for verdict, fails := range map[string]bool{
		Introduced: true, Suspected: true, Preexisting: false, Unverified: true,
	} {
		r.Crashes = []Crash{{Verdict: verdict}}
		if r.Fails() != fails {
			t.Error(verdict)
		}
	}
}

func TestMarkdownQuotesWhatItIsGiven(t *testing.T) {
	r := &Report{Patch: "`<img>", Crashes: []Crash{{Title: "a\n# b", Reproducer: "```\n@all"}}}
	for _, want := range []string{"`` `<img> ``", "`a?# b`", "````\n```\n@all\n````\n"} {
		if !strings.Contains(r.Markdown(), want) {
			t.Errorf("no %q in\n%s", want, r.Markdown())
		}
	}
}
