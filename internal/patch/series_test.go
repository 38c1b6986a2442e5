package patch

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
)

func mailOf(subject, from, to string) string {
	text := "From x Thu Jan  1 00:00:00 1970\nFrom: A <a@example.org>\nSubject: " + subject + "\n\nWhy.\n"
	if from != "" {
		text += fmt.Sprintf("---\n--- a/fs/f.c\n+++ b/fs/f.c\n@@ -1,3 +1,3 @@\n a\n-%s\n+%s\n z\n-- \n2.39\n", from, to)
	}
	return text + "\n"
}

func TestASeriesIsTakenOutOfItsThread(t *testing.T) {
	one, two, three := mailOf("[PATCH v2 1/3] one", "0", "1"), mailOf("[PATCH net v2 2/3] two", "1", "2"),
		mailOf("[PATCH v2 03/03] three", "2", "3")
	noise := mailOf("[PATCH v2 0/3] all", "", "") + mailOf("[PATCH 1/2] old", "0", "7") +
		mailOf("Re: [PATCH v2 2/3] two", "1", "8")
	for _, start := range []string{"0", "3"} {
		tree := treeWith(t, "a\n"+start+"\nz\n")
		p, err := FromDiff(t.Context(), tree, "thread", three+noise+one+two+one)
		if err != nil || len(p.Steps) != 3 || p.Steps[1].Subject != "[PATCH net v2 2/3] two" {
			t.Fatalf("%+v %v", p, err)
		}
		for i, step := range p.Steps[:2] {
			overlay, err := step.After(t.Context())
			if got := string(overlay["fs/f.c"]); err != nil || got != fmt.Sprintf("a\n%d\nz\n", i+1) {
				t.Errorf("from %s, step %d gives %q, %v", start, i, got, err)
			}
		}
	}
	_, err := FromDiff(t.Context(), treeWith(t, "a\n0\nz\n"), "thread", one+noise+three)
	if err == nil || !strings.Contains(err.Error(), "patch 2/3") {
		t.Error(err)
	}
}

func TestTheFirstStepToCrashIsFoundPastThoseThatDoNotBuild(t *testing.T) {
	verdicts := map[byte]string{'-': Introduced, 'x': Preexisting, '?': Unverified}
	for steps, want := range map[string][2]int{
		"xx": {0, 0}, "-x": {1, 1}, "--?-xxx": {4, 4}, "-??xx": {1, 3}, "-x??x": {1, 1},
	} {
		first, last := firstToCrash(len(steps), func(i int) string { return verdicts[steps[i]] })
		if [2]int{first, last} != want {
			t.Errorf("%s: %d to %d", steps, first, last)
		}
	}
}

func TestTheReportsForCIKeepTextAsText(t *testing.T) {
	const title = `BUG in <a>&"[x](y){0}`
	r := &Report{
		Tested:  true,
		Crashes: []Crash{{Title: title, Verdict: Introduced, File: "a b.c", Line: 3}, {Title: "old", Verdict: Preexisting}},
		Lines:   []Line{{Path: "f.c", Number: 9, State: Unreached}},
	}
	var suite struct {
		Failures int         `xml:"failures,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	if err := xml.Unmarshal(r.JUnit(), &suite); err != nil || suite.Failures != 1 || len(suite.Cases) != 3 ||
		suite.Cases[1].Name != title || suite.Cases[2].Skipped == nil {
		t.Errorf("%v\n%s", err, r.JUnit())
	}
	for _, want := range []string{`"uri": "a%20b.c"`, `\\[x\\](y){{0}}`, `"level": "note"`, `"startLine": 9`} {
		if text := r.SARIF(); !json.Valid(text) || !strings.Contains(string(text), want) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}
