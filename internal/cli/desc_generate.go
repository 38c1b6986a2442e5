package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate"
	"longtail/internal/target"
)

func init() { register("desc", descGenerateCommand) }

type descGenerateFlags struct {
	generate.Options
	tree  extract.Tree
	out   string
	force bool
}

type generatedFile struct {
	Input   string   `json:"input"`
	File    string   `json:"file"`
	Calls   int      `json:"calls"`
	Devices []string `json:"devices,omitempty"`
	// Text is set when there is no --out.
	Text string `json:"text,omitempty"`
}

// descGenerateResult counts the calls that there are with the built-in descriptions.
type descGenerateResult struct {
	Files []generatedFile `json:"files"`
	callCounts
	Notes []string `json:"notes"`
}

func descGenerateCommand(a *app) *cobra.Command {
	var f descGenerateFlags
	cmd := &cobra.Command{
		Use:   "generate PATH...",
		Short: "Write descriptions from a driver's C, or from netlink specifications",
		Long:  "Write descriptions of the ioctls in a C header or source, or of the requests in a YAML netlink specification. A PATH is such a file, or a directory of them.",
		Example: "  longtail desc generate mydriver.c --out gen && longtail fuzz --descriptions gen\n" +
			"  longtail desc generate linux/include/uapi/linux/rtc.h --device /dev/rtc0\n" +
			"  longtail desc generate linux/Documentation/netlink/specs --out gen",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.check(paths); err != nil {
				return err
			}
			f.Tree = sync.OnceValues(func() (extract.Tree, error) {
				if f.tree.Source != "" {
					return f.tree, nil
				}
				built, err := a.buildKernel(cmd.Context(), kernel.Options{Arch: f.Arch})
				if err != nil {
					return extract.Tree{}, err
				}
				return extract.Tree{Source: built.Source, Objects: built.Objects}, nil
			})
			generated, err := generate.From(cmd.Context(), paths, f.Options)
			if err != nil {
				return err
			}
			return a.deliver(generated, f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "", "`directory` to write to (default: print the descriptions)")
	flags.BoolVar(&f.force, "force", false, "replace files that were edited")
	flags.StringArrayVar(&f.Devices, "device", nil,
		"the device's `path` in the guest; may be repeated (default: as the source says)")
	flags.StringVar(&f.Name, "name", "", "the `name` in the names of the file and its calls (default: the input's)")
	flags.BoolVar(&f.OnBuiltin, "on-builtin", false,
		"let the built-in calls use the new descriptors; the result then needs --descriptions builtin,OUT")
	flags.StringVar(&f.Arch, "arch", defaultArch, "`architecture`: amd64 or arm64")
	flags.StringVar(&f.tree.Source, "source", "", "kernel source `directory` (default: the default kernel's)")
	flags.StringVar(&f.tree.Objects, "objects", "",
		"`directory` in which that source was built (default: the source itself)")
	return cmd
}

func (f *descGenerateFlags) check(paths []string) error {
	switch {
	case len(paths) == 0:
		return diag.Usagef("name a C header or source, a YAML netlink specification, or a directory of them")
	case f.tree.Source == "" && f.tree.Objects != "":
		return diag.Usagef("--objects needs --source")
	case f.Arch == "" || (kernel.Options{Arch: f.Arch}).Check() != nil:
		return diag.Usagef("--arch must be amd64 or arm64")
	case f.force && f.out == "":
		return diag.Usagef("--force needs --out")
	case slices.ContainsFunc(f.Devices, func(path string) bool { return !filepath.IsAbs(path) }):
		return diag.Usagef("--device takes a full path, such as /dev/rtc0")
	}
	return nil
}

func (a *app) deliver(generated *generate.Result, f descGenerateFlags) error {
	builtin, err := target.ReadBuiltin()
	if err != nil {
		return err
	}
	together, err := syzlang.Compile(append(builtin, generated.Sources()...), f.Arch)
	if err != nil {
		return fmt.Errorf("what was generated does not compile with the built-in descriptions: %w", err)
	}
	if f.out != "" {
		if err := generated.Write(f.out, f.force); err != nil {
			return err
		}
	}
	result := descGenerateResult{callCounts: countCalls(together.Target), Notes: append([]string{}, generated.Notes...)}
	var lines []string
	for _, d := range generated.Descriptions {
		file := generatedFile{
			Input: d.Input, File: filepath.Join(f.out, d.Text.Name), Calls: d.Calls, Devices: d.Devices,
		}
		line := fmt.Sprintf("%s: %d calls", file.File, file.Calls)
		if len(d.Devices) > 0 {
			line += " on " + strings.Join(d.Devices, ", ")
		}
		if f.out == "" {
			file.Text = d.Text.Text
		}
		result.Files, lines = append(result.Files, file), append(lines, cmp.Or(file.Text, diag.Printable(line)+"\n"))
	}
	for _, note := range generated.Notes {
		a.log.Warn(diag.Printable(note))
	}
	return a.result(result, func(w io.Writer) {
		fmt.Fprint(w, strings.Join(lines, ""))
		if f.out != "" {
			fmt.Fprintf(w, "%d generated calls, beside %d written ones that are built in\n", result.Generated,
				result.Written)
		}
	})
}
