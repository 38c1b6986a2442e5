package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"longtail/internal/cover/codemap"
	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/kernel"
)

const kernelKey = "kernel"

// savedKernel says where the kernel of a workdir's latest run is. Paths inside the workdir start from it.
type savedKernel struct {
	Identity string   `json:"identity"`
	Image    string   `json:"image"`
	Vmlinux  string   `json:"vmlinux,omitempty"`
	Source   string   `json:"source,omitempty"`
	Modules  []string `json:"modules,omitempty"`
}

func (c *Campaign) saveKernel(identity string) error {
	portable := func(path string) string {
		whole, _ := filepath.Abs(path)
		if inside, err := filepath.Rel(c.workdir, whole); path == "" {
			return ""
		} else if err == nil && filepath.IsLocal(inside) {
			return inside
		}
		return whole
	}
	g := c.cfg.Guest
	saved := savedKernel{
		Identity: identity, Image: portable(g.Kernel), Vmlinux: portable(g.Vmlinux), Source: portable(g.Source),
	}
	for _, m := range g.Modules {
		saved.Modules = append(saved.Modules, portable(m.Path))
	}
	return c.store.Save(kernelKey, saved)
}

// readCode refuses a kernel that is not the one of the saved coverage, unless none is saved.
func (k savedKernel) readCode(workdir string, given KernelChoice) (code *codemap.Map, err error) {
	resolve := func(path string) string {
		if filepath.IsLocal(path) {
			return filepath.Join(workdir, path)
		}
		return path
	}
	g := guests.Config{Source: cmp.Or(given.Source, resolve(k.Source))}
	g.Kernel = given.Image
	if g.Kernel == "" {
		g.Kernel, g.Vmlinux = resolve(k.Image), resolve(k.Vmlinux)
	}
	build, kind, _ := strings.Cut(k.Identity, "/")
	switch {
	case kind == "errno":
		return nil, errors.New("the latest run had no KCOV coverage; see 'longtail kernel check'")
	case g.Kernel == "" && g.Vmlinux == "":
		return nil, errors.New("the workdir does not say which kernel it was fuzzed on; name it with --kernel")
	}
	var modules []string
	for _, path := range k.Modules {
		modules = append(modules, resolve(path))
	}
	g.Modules, err = kernel.LinkModules(context.Background(), g.Kernel, modules)
	if err != nil {
		return nil, err
	}
	if now, err := guests.KernelIdentity(g.Kernel, exec.Features{Coverage: true}, g.Modules...); g.Kernel != "" &&
		(err != nil || now != build) {
		return nil, errors.Join(err,
			fmt.Errorf(
				"%s is not the build that the workdir was last fuzzed on; name that one with --kernel, or fuzz this one", g.Kernel))
	}
	return g.ReadCode()
}
