package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/extract"
	"longtail/internal/target"
)

func init() { register("desc", descExtractCommand) }

func descExtractCommand(a *app) *cobra.Command {
	var spec targetSpec
	var tree extract.Tree
	cmd := &cobra.Command{
		Use:   "extract DESCRIPTIONS",
		Short: "Write a .const file for each description file, from the kernel's headers",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			spec = spec.withArgs(args)
			if spec.Descriptions == "" {
				return diag.Usagef("name a description file, or a directory of them")
			}
			spec.Arch = cmp.Or(spec.Arch, defaultArch)
			if spec.Arch != native.CompatArch && (kernel.Options{Arch: spec.Arch}).Check() != nil {
				return diag.Usagef("--arch %s: constants can be extracted only for amd64, 386 and arm64", spec.Arch)
			}
			if tree.Source == "" && tree.Objects != "" {
				return diag.Usagef("--objects needs --source")
			}
			return a.extractConstants(cmd.Context(), spec, tree)
		},
	}
	spec.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&tree.Source, "source", "", "kernel source `directory` (default: the default kernel's)")
	cmd.Flags().StringVar(&tree.Objects, "objects", "",
		"`directory` in which that source was built (default: the source itself)")
	return cmd
}

func (a *app) extractConstants(ctx context.Context, spec targetSpec, tree extract.Tree) error {
	sources, err := spec.Read()
	if err != nil {
		return err
	}
	all, err := syzlang.ConstantNeeds(sources, spec.Arch)
	if err != nil {
		return err
	}
	if tree.Source == "" {
		tree.Source, tree.Objects, err = kernel.Headers(ctx, spec.Arch, func(p kernel.Progress) {
			a.log.Info("kernel: " + p.Step)
		})
		if err != nil {
			return err
		}
	}
	tree.Objects = cmp.Or(tree.Objects, tree.Source)
	tree.Arch = spec.Arch
	for _, needs := range all {
		if target.IsBuiltin(needs.File) {
			continue
		}
		values, err := tree.Constants(ctx, needs)
		if err != nil {
			return err
		}
		old := syzlang.Source{Name: needs.File + ".const"}
		if i := slices.IndexFunc(sources, func(s syzlang.Source) bool { return s.Name == old.Name }); i >= 0 {
			old = sources[i]
		}
		text, err := syzlang.FormatConsts(old, spec.Arch, needs.Names, values)
		if err == nil {
			err = disk.WriteFile(old.Name, []byte(text))
		}
		if err != nil {
			return err
		}
		undefined := slices.DeleteFunc(needs.Names, func(name string) bool { _, ok := values[name]; return ok })
		err = a.result(map[string]any{"file": old.Name, "constants": len(values), "undefined": undefined},
			func(w io.Writer) {
				fmt.Fprintf(w, "%s: %d constants\n", old.Name, len(values))
				if len(undefined) > 0 {
					fmt.Fprintf(w, "    not in the included headers: %s\n", strings.Join(undefined, ", "))
				}
			})
		if err != nil {
			return err
		}
	}
	return nil
}
