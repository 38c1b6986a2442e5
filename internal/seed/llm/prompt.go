package llm

import (
	"fmt"
	"strings"

	"longtail/internal/seed"
)

const instructions = `You write test programs for the Linux kernel in syzkaller's text form. Answer with one short program and nothing else.
Each line is one call: name(arguments), or r0 = name(arguments) to keep the resource that it returns.
An integer is a number or constants such as O_RDWR|O_CREAT. AUTO stands for a length or a fixed value.
A pointer is &AUTO=value, a struct {a, b}, an array [a, b], a union @option=value, a string 'text\x00', an output buffer ""/64.
<r1=>0x0 keeps a resource that the kernel stores in memory. Files must be relative, such as './file0\x00'.`

// maxShownBytes bounds each program in a prompt, so that small models' contexts hold it.
const maxShownBytes = 1200

func (w *Writer) prompt(job Job, references []seed.Reference) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The call to make work:\n%s\n", describe(job.Call))
	if helpers := w.helpers(job, references); len(helpers) > 0 {
		text.WriteString("Calls that may be needed before it:\n")
		for _, call := range helpers {
			text.WriteString(signature(call) + "\n")
		}
	}
	for _, reference := range references {
		fmt.Fprintf(&text, "\nAn example, in which %s:\n%.*s", strings.TrimSuffix(reference.Why, " in it"),
			maxShownBytes, reference.Prog.NamedText())
	}
	if progress := w.Planner.Progress(job.Call); progress.Errno != "" {
		fmt.Fprintf(&text, "\nThe nearest try so far failed with %s:\n%.*s", progress.Errno, maxShownBytes,
			progress.Best.NamedText())
	}
	if job.Like != nil {
		fmt.Fprintf(&text, "\nTake after this program, but reach the same code in another way:\n%.*s", 2*maxShownBytes,
			job.Like.NamedText())
	}
	fmt.Fprintf(&text, "\nWrite a program in which %s succeeds.", job.Call.Name)
	return text.String()
}
