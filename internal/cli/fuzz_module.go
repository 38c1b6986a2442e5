package cli

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate"
)

var oddCharacters = regexp.MustCompile(`[^\w.-]`)

// moduleDirName names a driver's copy in the workdir, in a way that make can work with.
func moduleDirName(dir string) string {
	return oddCharacters.ReplaceAllString(filepath.Base(absolute(dir)), "_")
}

func (f *fuzzFlags) generatedDir() string { return absolute(f.workdir) + "/descriptions" }

// buildModule builds a driver in the workdir, and describes it unless the user has.
func (a *app) buildModule(ctx context.Context, f *fuzzFlags) (err error) {
	dir := f.aim.module
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return usagef("--module takes the directory of a driver's source, and %s is none; for a built .ko, use --load-module", dir)
	}
	resolved := func(path string) string {
		path, _ = filepath.EvalSymlinks(absolute(path))
		return path + "/"
	}
	if strings.HasPrefix(resolved(dir), resolved(f.workdir)) {
		return usagef("%s is in the workdir, where its copy is made anew at each run; name the original, or another --workdir", dir)
	}
	image, err := a.kernelImage(ctx, f.guest.Kernel, f.guest.Arch)
	if err != nil {
		return err
	}
	built, err := kernel.BuildOf(image)
	if err != nil {
		return err
	}
	a.log.Info("building the module", "dir", dir)
	modules, err := built.BuildModule(ctx, dir, filepath.Join(f.workdir, kernel.ModulePrefix, moduleDirName(dir)))
	if f.guest.modules = append(f.guest.modules, modules...); err != nil || f.spec.descriptions != "" {
		return err
	}
	tree := func() (extract.Tree, error) { return extract.Tree{Source: built.Source, Objects: built.Objects}, nil }
	generated, err := generate.From(ctx, []string{dir}, generate.Options{Tree: tree, Arch: f.guest.Arch, OnBuiltin: true})
	if err != nil {
		a.log.Warn("no descriptions could be generated, so only the built-in calls can reach the driver; see --descriptions", "error", err)
		return ctx.Err()
	}
	for _, note := range generated.Notes {
		a.log.Warn(diag.Printable(note))
	}
	if f.spec.descriptions = "builtin," + f.generatedDir(); generated.Write(f.generatedDir(), false) != nil {
		a.log.Warn("the descriptions have been edited, so they are kept; remove them to have new ones", "dir", f.generatedDir())
		return nil
	}
	for _, d := range generated.Descriptions {
		a.log.Info("described the driver", "calls", d.Calls, "devices", strings.Join(d.Devices, ","), "file", filepath.Join(f.generatedDir(), d.Text.Name))
	}
	return nil
}

// driverCalls returns the enabled calls that are not built in.
func (f *fuzzFlags) driverCalls() []*prog.Syscall {
	if f.aim.module == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Calls.Enabled), func(call *prog.Syscall) bool { return isBuiltin(call.Path) })
}
