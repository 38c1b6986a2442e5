package ioctls

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// namer is a function that names a file: which argument is the name, and where the file appears.
type namer struct {
	argument int
	dir      string
}

var (
	nodeMakers = map[string]namer{
		"device_create": {4, "/dev"}, "device_create_with_groups": {5, "/dev"},
		"proc_create": {0, "/proc"}, "proc_create_data": {0, "/proc"},
	}
	// These name a device or its numbers, and the node mostly gets that name, perhaps with an index.
	deviceNamers = map[string]namer{
		"dev_set_name": {1, "/dev"}, "register_chrdev": {1, "/dev"}, "alloc_chrdev_region": {3, "/dev"},
		"register_chrdev_region": {2, "/dev"},
	}

	numberFormat = regexp.MustCompile(`%\d*l*[diux]`)
)

// devices returns the paths of the files that the source makes, by the best evidence that it has.
func (s *source) devices() []string {
	paths := slices.Concat(s.miscDevices(), s.disks(), s.named(nodeMakers))
	if !slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, "/dev/") }) {
		for _, name := range s.named(deviceNamers) {
			paths = append(paths, name)
			if name != "" && !strings.HasSuffix(name, "0") {
				paths = append(paths, name+"0")
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(slices.DeleteFunc(paths, func(p string) bool { return p == "" }))
}

// path returns where the first device of a name appears, or "".
func (s *source) path(dir string, name tokens) string {
	text := numberFormat.ReplaceAllString(s.literal(name), "0")
	if text == "" || strings.Contains(text, "%") {
		return ""
	}
	// The kernel turns "!" into a directory.
	return dir + path.Clean("/"+strings.ReplaceAll(text, "!", "/"))
}

func (s *source) miscDevices() (paths []string) {
	ts := s.own
	for i, t := range ts {
		switch {
		case t == "miscdevice" && ts.at(i+2) == "=" && ts.at(i+3) == "{":
			initializer, _ := ts.group(i + 3)
			values := map[string]tokens{}
			for place, value := range initializer.split() {
				if value.at(0) == "." && value.at(2) == "=" {
					values[value[1]] = value[3:]
				} else if place == 1 {
					values["name"] = value
				}
			}
			if values["nodename"] != nil {
				values["name"] = values["nodename"]
			}
			paths = append(paths, s.path("/dev", values["name"]))
		case (t == "name" || t == "nodename") && ts.at(i+1) == "=" && ts[:i+1].member() != "" && isMisc(ts.at(i-2)):
			paths = append(paths, s.path("/dev", ts.statement(i+2)))
		}
	}
	return paths
}

func isMisc(variable string) bool {
	return strings.Contains(variable, "misc") || emit.HasWord(variable, "mdev")
}

func (s *source) disks() (paths []string) {
	for i, t := range s.own {
		if t != "sprintf" && t != "snprintf" {
			continue
		}
		if args := s.own.call(i); len(args) > 1 && args[0].member() == "disk_name" {
			for _, arg := range args[1:] {
				paths = append(paths, s.path("/dev", arg))
			}
		}
	}
	return paths
}

func (s *source) named(namers map[string]namer) (paths []string) {
	for i, t := range s.own {
		if n, ok := namers[t]; ok {
			if args := s.own.call(i); n.argument < len(args) {
				paths = append(paths, s.path(n.dir, args[n.argument]))
			}
		}
	}
	return paths
}

// handlers returns what the source sets these members of its file operations to.
func (s *source) handlers(members ...string) (functions []string) {
	for i, t := range s.own {
		if t == "." && slices.Contains(members, s.own.at(i+1)) && s.own.at(i+2) == "=" {
			functions = append(functions, s.own.at(i+3))
		}
	}
	return functions
}

func (s *source) implements(members ...string) bool { return len(s.handlers(members...)) > 0 }
