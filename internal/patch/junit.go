package patch

import (
	"encoding/xml"
	"fmt"
	"strings"
)

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit words the report as tests, which fail just when the exit status does: one for each crash, and one
// for whether the changed code was run.
func (r *Report) JUnit() []byte {
	var suite struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	suite.Name = "longtail " + r.Patch
	suite.Cases = []junitCase{{Class: "longtail.coverage", Name: "the changed code is run"}}
	if r.Untested() {
		suite.Cases[0].Failure = &junitNote{Message: r.Headline()}
		suite.Failures++
	}
	for _, c := range r.Crashes {
		each, note := junitCase{Class: "longtail.crashes", Name: c.Title}, &junitNote{c.summary(), c.Reproducer}
		if c.Verdict == Preexisting {
			each.Skipped = note
			suite.Skipped++
		} else {
			each.Failure = note
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, each)
	}
	suite.Tests = len(suite.Cases)
	text, _ := xml.MarshalIndent(suite, "", "  ")
	return []byte(xml.Header + string(text) + "\n")
}

func (c Crash) summary() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", c.Verdict, c.Reason, c.Blame()), "; ")
}
