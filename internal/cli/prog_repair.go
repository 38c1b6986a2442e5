package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/corpus/exchange"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/prog"
)

func init() { register("prog", progRepairCommand) }

type repairFlags struct {
	spec         targetSpec
	call, out    string
	jsonl, names bool
}

// draft is text that is meant to be a program, and the call that it is meant to hold.
type draft struct {
	Target string `json:"target"`
	Text   string `json:"text"`
	name   string
	err    error
}

type repairResult struct {
	File   string   `json:"file"`
	Target string   `json:"target"`
	Valid  bool     `json:"valid"`
	Text   string   `json:"text"`
	Calls  []string `json:"calls"`
	Fixes  []string `json:"fixes"`
	Error  string   `json:"error"`
}

func progRepairCommand(a *app) *cobra.Command {
	var f repairFlags
	cmd := &cobra.Command{
		Use:   "repair FILE...",
		Short: "Make valid programs of rough ones, such as an LLM writes, and list each fix",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, files []string) error { return a.repairFiles(f, files) },
	}
	f.spec.addFlags(cmd.Flags())
	f.addInputFlags(cmd.Flags())
	cmd.Flags().StringVar(&f.out, "out", "", "write the programs into this `directory`, each named by its hash")
	addNamesFlag(cmd.Flags(), &f.names)
	return cmd
}

func (f *repairFlags) addInputFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.call, "target", "", "the `call` that each program must hold")
	flags.BoolVar(&f.jsonl, "jsonl", false, `each line of the files is {"target": CALL, "text": PROGRAM}`)
}

const maxDraftsSize = 256 << 20

// drafts makes each only when it is wanted: a draft takes far more memory than a short line.
func (f repairFlags) drafts(file string) iter.Seq[draft] {
	if !f.jsonl {
		text, err := disk.ReadInput(file, prog.MaxTextSize)
		return slices.Values([]draft{{f.call, text, file, err}})
	}
	return func(yield func(draft) bool) {
		text, err := disk.ReadInput(file, maxDraftsSize)
		number, isEmpty := 0, true
		for line := range strings.Lines(diag.Normalize(text)) {
			number++
			line = strings.TrimSpace(line)
			if err != nil || line == "" || line[0] == '#' {
				continue
			}
			isEmpty = false
			if !yield(f.draftOf(fmt.Sprint(file, ":", number), line)) {
				return
			}
		}
		if isEmpty {
			empty := errors.New(`it is empty; write {"target": CALL, "text": PROGRAM} on each line`)
			yield(draft{name: file, err: cmp.Or(err, empty)})
		}
	}
}

func (f repairFlags) draftOf(name, line string) draft {
	d := draft{Target: f.call, name: name}
	if err := json.Unmarshal([]byte(line), &d); err != nil {
		d.err = fmt.Errorf(`%w; each line must be {"target": CALL, "text": PROGRAM}, in UTF-8`, err)
	}
	return d
}

func (d draft) repair(target *prog.Target) (prog.Repaired, error) {
	if d.err != nil {
		return prog.Repaired{}, d.err
	}
	return target.RepairFor(d.Text, d.Target)
}

func (f repairFlags) repair(target *prog.Target, d draft) repairResult {
	result := repairResult{File: d.name, Target: d.Target, Calls: []string{}, Fixes: []string{}}
	repaired, err := d.repair(target)
	result.Fixes = append(result.Fixes, repaired.Fixes...)
	if err != nil {
		result.Error = oneLine(err)
		return result
	}
	// A valid program keeps its own text, comments and all.
	result.Valid, result.Text, result.Calls = true, repaired.Text, repaired.Prog.CallNames()
	if f.names {
		result.Text = repaired.Prog.NamedText()
	}
	return result
}

func (a *app) repairFiles(f repairFlags, files []string) (outcome error) {
	target, err := a.loadTarget(f.spec)
	if err != nil {
		return err
	}
	if _, err := target.Find(f.call); f.call != "" && err != nil {
		return diag.UsageError{Err: err}
	}
	for _, file := range files {
		for d := range f.drafts(file) {
			result := f.repair(target, d)
			if !result.Valid {
				outcome = errReported
			} else if f.out != "" {
				err = exchange.Write(f.out, exchange.FormatDir, []string{result.Text})
			}
			if err := errors.Join(err, a.result(result, result.print)); err != nil {
				return err
			}
		}
	}
	return outcome
}

// print writes all but the program as comments, so that the output of one file is a program.
func (r repairResult) print(w io.Writer) {
	if !r.Valid {
		fmt.Fprintf(w, "# %s\n", diag.Printable(r.File+": "+r.Error))
	}
	for _, fix := range r.Fixes {
		fmt.Fprintf(w, "# %s: %s\n", diag.Printable(r.File), fix)
	}
	for line := range strings.Lines(diag.Normalize(r.Text)) {
		fmt.Fprintln(w, diag.Printable(strings.TrimSuffix(line, "\n")))
	}
}
