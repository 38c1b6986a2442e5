package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"longtail/internal/prog"
)

// rustSaved is the repro.json that syzkaller-rust saves with a crash or a timeout.
type rustSaved struct {
	// Listing and Shape name the calls. Only IR has the contents of memory.
	Listing      string       `json:"program"`
	Shape        string       `json:"shape"`
	IR           *rustProgram `json:"program_ir"`
	Bundle       string       `json:"target_bundle"`
	Descriptions string       `json:"syscall_descriptions"`
}

var listedCall = regexp.MustCompile(`(?m)^\s*\d+\. ([\w$]+)\(`)

func (s rustSaved) callNames() (names []string) {
	for _, match := range listedCall.FindAllStringSubmatch(s.Listing, len(s.IR.Calls)+1) {
		names = append(names, match[1])
	}
	if len(names) != len(s.IR.Calls) && s.Shape != "" {
		return strings.SplitN(s.Shape, "->", len(s.IR.Calls)+1)
	}
	return names
}

// advice names the descriptions that the program was made with.
func (s rustSaved) advice() string {
	if s.Bundle != "" {
		return fmt.Sprintf("pass %.200q as --descriptions", "bundle:"+s.Bundle)
	}
	return fmt.Sprintf("pass syzkaller-rust's %.200q as --descriptions",
		cmp.Or(s.Descriptions, "descriptions/linux/amd64-minimal.txt"))
}

// ReadSaved returns the program of a repro.json. Its calls are found by name, so their order does not matter.
func ReadSaved(target *prog.Target, text string) (*prog.Prog, error) {
	var s rustSaved
	if err := programLimits.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &s); err != nil {
		return nil, fmt.Errorf("it is no repro.json of syzkaller-rust: %w", err)
	}
	if s.IR == nil || len(s.IR.Calls) == 0 {
		return nil, errors.New("it has no program_ir, and a listing lacks the data; write the program by hand")
	}
	names := s.callNames()
	if len(names) != len(s.IR.Calls) {
		return nil, errors.New("neither its program nor its shape names the calls of its program_ir; mend one of them")
	}
	calls := make([]*prog.Syscall, len(names))
	for i, name := range names {
		calls[i] = target.Syscall(name)
		if calls[i] == nil || len(calls[i].Args) != len(s.IR.Calls[i].Args) {
			return nil, fmt.Errorf("its call %.100q does not fit these descriptions; %s", name, s.advice())
		}
		s.IR.Calls[i].Index = i
	}
	converted, err := s.IR.text(calls)
	if err != nil {
		return nil, err
	}
	return target.Parse(converted, prog.Lenient)
}
