package llm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"longtail/internal/prog"
)

// A page's account of the call and of its errors comes before this.
const maxPageBytes = 6000

const maxSteps = 4

var word = regexp.MustCompile(`\w+`)

// study has the model read a call's manual page, if one is installed, for the calls that must come first.
func (w *Writer) study(ctx context.Context, call *prog.Syscall) error {
	if w.studied == nil {
		w.studied = map[string]bool{}
	}
	if w.studied[call.CallName] {
		return nil
	}
	w.studied[call.CallName] = true
	man := exec.CommandContext(ctx, "man", "-S", "2", "--", call.CallName)
	man.Env = append(os.Environ(), "MANWIDTH=1000", "LC_ALL=C")
	page, err := man.Output()
	if err != nil {
		return nil
	}
	question := fmt.Sprintf(
		"%.*s\n\nBy this manual page, which system calls must a program make before %s can succeed? Answer with their names only.", maxPageBytes, page, call.CallName)
	e := &exchange{Call: call.CallName, Messages: []message{{"user", question}}}
	if err := w.Client.ask(ctx, e, ""); err != nil {
		return err
	}
	steps := 0
	for _, name := range word.FindAllString(e.Answer, -1) {
		if step := w.Target.Syscall(name); step != nil && name != call.CallName && w.Enabled(step) && steps < maxSteps {
			w.Planner.AddStep(step, call.CallName)
			steps++
		}
	}
	return w.Client.record(e)
}
