// Package generate writes descriptions from the kernel itself: of a driver's ioctls from its C, and
// of a netlink family from its YAML specification.
package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate/emit"
	"longtail/internal/syzlang/generate/ioctls"
	"longtail/internal/syzlang/generate/netlink"
)

// Options adjusts what is generated.
type Options struct {
	// Tree returns the kernel to compile against. It is called only for C, and may be called often.
	Tree func() (extract.Tree, error)
	// Arch is that kernel's architecture: amd64, which is the default, or arm64.
	Arch string
	// Name replaces the name that is taken from the input.
	Name string
	// Devices replaces the paths that are found in a source, or guessed.
	Devices []string
	// Files, with OnBuiltin, holds those that the one directory's driver has made in a guest.
	Files []File
	// OnBuiltin derives descriptors from the built-in ones, so that all calls on files or sockets
	// work on them. The result then compiles only with the built-in descriptions.
	OnBuiltin bool
}

// Result is what was generated.
type Result struct {
	Descriptions []Description
	// Notes says what was guessed or left out.
	Notes []string
}

// Description describes one driver or family.
type Description struct {
	// Input is the path of the file that it was made from.
	Input string
	// Text and Consts are a description file and its .const file, named without a directory.
	Text, Consts syzlang.Source
	Calls        int
	// Devices holds the paths that a driver's description opens.
	Devices []string
}

// Sources returns the files to compile.
func (r *Result) Sources() (sources []syzlang.Source) {
	for _, d := range r.Descriptions {
		sources = append(sources, d.Text, d.Consts)
	}
	return sources
}

type generator struct {
	Options
	Result
	takers map[string]string
}

// From describes what the paths hold: headers, sources and specifications, or directories of them.
// The result is known to compile, unless it is OnBuiltin.
func From(ctx context.Context, paths []string, options Options) (*Result, error) {
	options.Arch = cmp.Or(options.Arch, "amd64")
	g := &generator{Options: options, takers: map[string]string{}}
	for _, path := range paths {
		files, isDir, err := list(path)
		if err != nil {
			return nil, err
		}
		if isDir && !isSpec(files[0]) {
			err = g.module(ctx, path, files)
		} else {
			err = g.each(ctx, files)
		}
		if err != nil {
			return nil, err
		}
	}
	if !g.OnBuiltin {
		if _, err := syzlang.Compile(g.Sources(), g.Arch); err != nil {
			return nil, fmt.Errorf(
				"what was generated does not compile, so the input may hold a type that syzlang cannot: %w", err)
		}
	}
	return &g.Result, nil
}

func (g *generator) tree() (extract.Tree, error) {
	tree, err := g.Tree()
	tree.Arch = g.Arch
	return tree, err
}

// each fails only if no file can be described. A directory may hold a family that takes no requests.
func (g *generator) each(ctx context.Context, paths []string) error {
	var failures []error
	for _, path := range paths {
		err := g.file(ctx, path)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A file that cannot be read is a mistake, where one that has nothing to describe is not.
		if _, isMalformed := errors.AsType[*diag.Error](err); isMalformed {
			return err
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) == len(paths) {
		return failures[0]
	}
	g.noteLeftOut(failures)
	return nil
}

func (g *generator) noteLeftOut(failures []error) {
	for _, failure := range failures {
		g.Notes = append(g.Notes, "left out: "+strings.Join(strings.Fields(failure.Error()), " "))
	}
}

func (g *generator) file(ctx context.Context, path string) error {
	text, err := read(path)
	if err != nil {
		return err
	}
	if isSpec(path) {
		file, err := netlink.Describe(path, text, netlink.Options{Name: g.Name, OnBuiltin: g.OnBuiltin})
		if err != nil {
			return err
		}
		return g.add(path, file, nil)
	}
	tree, err := g.tree()
	if err != nil {
		return err
	}
	driver, err := ioctls.Read(ctx, tree, path, text, stem(path))
	if err != nil {
		return err
	}
	return g.driver(path, driver, subject(path), driver.Devices, subject(path))
}

// driver describes one C file. If nothing says where its device is, the guess names it.
func (g *generator) driver(path string, driver *ioctls.Driver, name string, devices []string, guess string) error {
	devices = devicesAmong(g.Files, devices)
	if len(g.Devices) > 0 {
		devices = g.Devices
	}
	guessed := len(devices) == 0
	if guessed {
		devices = []string{"/dev/" + guess, "/dev/" + guess + "0"}
	}
	file, err := driver.Describe(ioctls.Options{
		Name: cmp.Or(g.Name, name), Devices: devices, OnBuiltin: g.OnBuiltin, Takers: g.takers,
	})
	if err != nil {
		return err
	}
	if guessed {
		file.Notef("%s names no device, so %s is a guess; give the path with --device",
			path, strings.Join(devices, " or "))
	}
	return g.add(path, file, devices)
}

// module describes each file of a directory that handles commands. The directory may hold one driver
// or many, so a file that cannot be read is only noted.
func (g *generator) module(ctx context.Context, dir string, paths []string) error {
	tree, err := g.tree()
	if err != nil {
		return err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	base, module := filepath.Base(absolute), moduleName(dir)
	drivers, makers := map[string]*ioctls.Driver{}, []*ioctls.Driver{}
	var failures []error
	for _, path := range paths {
		text, err := read(path)
		if err == nil && concernsDevices.MatchString(text) {
			var driver *ioctls.Driver
			driver, err = ioctls.Read(ctx, tree, path, text, cmp.Or(module, stem(path)))
			if err == nil {
				drivers[path] = driver
				if len(driver.Devices) > 0 {
					makers = append(makers, driver)
				}
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	before := len(g.Descriptions)
	// A driver with no commands at all still has a device to open, read and write.
	hasCommands := slices.ContainsFunc(slices.Collect(maps.Values(drivers)), (*ioctls.Driver).Handles)
	for _, path := range returnersFirst(paths, drivers) {
		driver := drivers[path]
		if driver == nil ||
			filepath.Ext(path) == ".c" && !driver.Handles() && (hasCommands || len(driver.Devices) == 0) {
			continue
		}
		name, devices := base+"_"+stem(path), driver.Devices
		if stem(path) == base || len(paths) == 1 {
			name = subject(path)
		}
		if len(devices) == 0 && len(makers) == 1 {
			devices = makers[0].Devices
		}
		if err := g.driver(path, driver, name, devices, cmp.Or(module, subject(path))); err != nil &&
			!errors.Is(err, ioctls.ErrNoCommands) {
			return err
		}
	}
	if len(g.Files) > 0 {
		if err := g.files(dir, paths); err != nil {
			return err
		}
	}
	if len(g.Descriptions) == before {
		return cmp.Or(errors.Join(failures[:min(len(failures), 1)]...),
			fmt.Errorf("no file in %s handles ioctl commands; name the header that defines them", dir))
	}
	g.noteLeftOut(failures)
	return nil
}

// returnersFirst puts the files whose commands return descriptors before those that may take them.
func returnersFirst(paths []string, drivers map[string]*ioctls.Driver) []string {
	var first, rest []string
	for _, path := range paths {
		if driver := drivers[path]; driver != nil && driver.Returns() {
			first = append(first, path)
		} else {
			rest = append(rest, path)
		}
	}
	return append(first, rest...)
}

func (g *generator) add(input string, file *emit.File, devices []string) error {
	name := file.Name + ".txt"
	if i := slices.IndexFunc(g.Descriptions, func(d Description) bool { return d.Text.Name == name }); i >= 0 {
		return fmt.Errorf(
			"%s and %s would both be described in %s; generate them one at a time, each with its own --name",
			g.Descriptions[i].Input, input, name)
	}
	heading := emit.Comment(fmt.Sprintf("Generated from %s by longtail desc generate. It may be edited.",
		filepath.Base(input)))
	g.Descriptions = append(g.Descriptions, Description{
		Input: input, Calls: file.Calls, Devices: devices,
		Text:   syzlang.Source{Name: name, Text: stamp(heading + "\n\n" + file.Text())},
		Consts: syzlang.Source{Name: name + ".const", Text: stamp(callNumbers(file.Syscalls))},
	})
	g.Notes = append(g.Notes, file.Notes...)
	return nil
}
