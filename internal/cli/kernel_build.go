package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"longtail/internal/diag"
	"longtail/internal/kernel"
)

func init() { register("kernel", kernelBuildCommand) }

func kernelBuildCommand(a *app) *cobra.Command {
	var opts kernel.Options
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Build a kernel for fuzzing, or find it in the cache",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.Check(); err != nil {
				return diag.UsageError{Err: err}
			}
			built, err := a.buildKernel(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return a.result(built, func(w io.Writer) { fmt.Fprintln(w, built.Image) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Source, "source", "",
		"kernel source `directory` (default: the "+kernel.SourcePackage.Package+" package)")
	flags.StringVar(&opts.Arch, "arch", defaultArch, "`architecture`: amd64 or arm64")
	flags.StringVar(&opts.Config, "config", "", "a .config `file` to start from, in the place of longtail's small one")
	flags.BoolVar(&opts.Leaks, "leaks", false, "add kmemleak, for 'fuzz --leaks'")
	addBuildFlags(flags, &opts)
	flags.BoolVar(&opts.PlantedBugs, "planted-bugs", false, "add a test driver with six known bugs")
	return cmd
}

func addBuildFlags(flags *pflag.FlagSet, opts *kernel.Options) {
	flags.StringVar(&opts.Profile, "profile", "default",
		"the kernel's `profile`: default, or wide for BPF, nftables, more links and file systems, FUSE and USB")
	flags.StringVar(&opts.Sanitizer, "sanitizer", "",
		"the kernel's `sanitizer`: kasan, kmsan for uninitialised memory, or kcsan for data races (default: kasan)")
	flags.StringVar(&opts.LLVM, "llvm", "", "build with Clang; --llvm=`VALUE` is make's LLVM, such as -19")
	flags.Lookup("llvm").NoOptDefVal = kernel.AnyLLVM
	flags.StringArrayVar(&opts.Fragments, "fragment", nil,
		"`file` of CONFIG_ lines to add to the kernel's; may be repeated")
}

// logBuild returns what logs a build's steps, and its count of objects now and then.
func (a *app) logBuild() func(kernel.Progress) {
	var logged time.Time
	return func(p kernel.Progress) {
		if p.Total == 0 {
			a.log.Info("kernel: " + p.Step)
		} else if time.Since(logged) > 30*time.Second {
			logged = time.Now()
			a.log.Info("kernel: "+p.Step, "objects", p.Done, "of_about", p.Total)
		}
	}
}

// buildKernel is kernel.Build with a progress bar, or with log lines when there is no terminal.
func (a *app) buildKernel(ctx context.Context, opts kernel.Options) (*kernel.Built, error) {
	var bars *mpb.Progress
	var bar *mpb.Bar
	log := a.logBuild()
	opts.Progress = func(p kernel.Progress) {
		if p.Total == 0 || !a.interactive() {
			log(p)
			return
		}
		if bar == nil {
			bars = mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(40))
			bar = bars.AddBar(0, mpb.PrependDecorators(decor.Name("compiling the kernel ")),
				mpb.AppendDecorators(decor.CountersNoUnit("%d of about %d objects, "),
					decor.Elapsed(decor.ET_STYLE_GO)))
		}
		bar.SetTotal(int64(p.Total), false)
		bar.SetCurrent(int64(p.Done))
	}
	built, err := kernel.Build(ctx, opts)
	if bar != nil {
		bar.Abort(err == nil)
		bars.Wait()
	}
	if err != nil {
		return nil, err
	}
	for _, option := range built.Unmet {
		a.log.Warn("the kernel does not have this option: it is misspelt, or depends on one that is off",
			"option", option)
	}
	for _, problem := range built.Problems {
		a.log.Warn("the kernel lacks an option", "option", problem.Option, "cost", problem.Cost)
	}
	return built, nil
}

// kernelImage returns the image that --kernel names, or else the default kernel's.
func (a *app) kernelImage(ctx context.Context, path string, otherwise kernel.Options) (string, error) {
	if path != "" {
		return kernel.FindImage(path)
	}
	built, err := a.buildKernel(ctx, otherwise)
	if err != nil {
		return "", err
	}
	return built.Image, nil
}
