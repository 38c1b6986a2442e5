package generate

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"longtail/internal/syzlang/generate/emit"
)

// File is one that a driver has made in a guest.
type File struct {
	Path string
	Mode uint32
}

// IsDevice reports whether it is a character or block device.
func (f File) IsDevice() bool {
	return f.Mode&unix.S_IFMT == unix.S_IFCHR || f.Mode&unix.S_IFMT == unix.S_IFBLK
}

// devicesAmong returns the guests' own names for the files that take a driver's commands.
func devicesAmong(files []File, named []string) (paths []string) {
	isNamed := func(f File) bool {
		return slices.ContainsFunc(named, func(name string) bool {
			return strings.HasPrefix(f.Path, strings.TrimSuffix(name, "0"))
		})
	}
	for _, fits := range []func(File) bool{isNamed, File.IsDevice} {
		for _, f := range files {
			if fits(f) {
				paths = append(paths, f.Path)
			}
		}
		if len(paths) > 0 {
			return paths
		}
	}
	return named
}

const (
	maxFiles, maxWords = 300, 200
	anyoneWrites       = 0o222
)

// files describes reading and writing each of the files that a driver has made. Its sources give the words to write.
func (g *generator) files(dir string, sources []string) error {
	absolute, _ := filepath.Abs(dir)
	out := emit.NewFile(filepath.Base(absolute) + "_files")
	words := wordsIn(sources)
	for _, f := range g.Files[:min(len(g.Files), maxFiles)] {
		name := path.Base(f.Path)
		file := out.Resource(f.Path[1:], "[fd]")
		fd, mode := "fd "+file, unix.O_RDWR|unix.O_NONBLOCK
		// sysfs refuses even root a way of opening that the file's mode does not allow.
		if !f.IsDevice() && f.Mode&anyoneWrites == 0 {
			mode = unix.O_RDONLY
		} else if !f.IsDevice() && f.Mode&(anyoneWrites<<1) == 0 {
			mode = unix.O_WRONLY
		}
		out.Call("openat", name, file, fmt.Sprintf("dir const[%d]", unix.AT_FDCWD),
			"path ptr[in, string["+emit.Quote(f.Path)+"]]", fmt.Sprintf("flags const[%#x]", mode), "mode const[0]")
		if mode != unix.O_WRONLY {
			out.Call("read", name, "", fd, "buf buffer[out]", "count len[buf]")
		}
		if mode != unix.O_RDONLY {
			out.Call("write", name, "", fd, "buf ptr[in, "+textOf(out, words)+"]", "count bytesize[buf]")
		}
		if f.IsDevice() {
			deviceCalls(out, name, fd)
		}
	}
	return g.add(dir, out, nil)
}

func deviceCalls(out *emit.File, name, fd string) {
	const offset = "offset intptr[0:0x40000, 0x200]"
	out.Call("pread64", name, "", fd, "buf buffer[out]", "count len[buf]", offset)
	out.Call("pwrite64", name, "", fd, "buf buffer[in]", "count len[buf]", offset)
	// A block device sees no write before this.
	out.Call("fsync", name, "", fd)
	out.Call("mmap", name, "", "addr vma", "size len[addr]", "prot intptr[1:3]",
		fmt.Sprintf("flags const[%#x]", unix.MAP_SHARED|unix.MAP_FIXED), fd, "offset intptr[0:0x10000, 0x1000]")
	request := out.TypeName(name + "_poll")
	out.Struct(request, emit.Fields("fd", strings.TrimPrefix(fd, "fd "), "events", "int16[0:7]", "revents", "const[0, int16]"))
	out.Call("ppoll", name, "", "fds ptr[in, "+request+"]", "count const[1]", "timeout ptr[in, "+emit.Zeros(16)+"]",
		"mask const[0]", "size const[0]")
}

var (
	// The literals that a parser looks for are in calls such as these, or in a table that it goes through.
	soughtText = regexp.MustCompile(`(?:\b(?:strn?(?:case)?cmp|strstr|strsep|sysfs_streq|sscanf|str_has_prefix|memcmp)` +
		`\s*\([^;"]{0,80}|[{,]\s*)("(?:[^"\\\n]|\\.){1,40}")`)
	soughtByte  = regexp.MustCompile(`(?:[=!]=|case)\s*('(?:[^'\\\n]|\\.)')`)
	conversions = regexp.MustCompile(`%.*`)
)

// wordsIn returns the strings and characters that some C files compare their input with.
func wordsIn(sources []string) (words []string) {
	for _, pattern := range []*regexp.Regexp{soughtText, soughtByte} {
		for _, source := range sources {
			text, _ := read(source)
			for _, match := range pattern.FindAllStringSubmatch(text, -1) {
				word, _ := strconv.Unquote(match[1])
				isMessage := strings.HasSuffix(word, "\n") && len(word) > 1 || strings.Count(word, " ") > 3
				if word = conversions.ReplaceAllString(word, ""); word != "" && !isMessage && !slices.Contains(words, word) {
					words = append(words, word)
				}
			}
		}
	}
	return words[:min(len(words), maxWords)]
}

var numbers = strings.Fields("0 0 1 1 2 3 4 8 16 64 512 1024 4096 65536 -1 0x0 0x1 0xff 0102 2147483647 4294967296")

// textOf returns the type of what is written to a file: a number, a word with arguments, or any mix of those.
func textOf(out *emit.File, words []string) string {
	return out.Once("text", "text", func(name string) {
		set := func(base string, values []string) string {
			return "stringnoz" + strings.TrimPrefix(out.Strings(base, slices.Compact(values)...), "string")
		}
		number, word := set("numbers", slices.Clone(numbers)), set("words", append(words, "on", "off"))
		piece, argument, command := out.TypeName("piece"), out.TypeName("argument"), out.TypeName("command")
		out.Union(piece, emit.Fields("number", number, "word", word, "space", set("spaces", []string{" ", ",", "=", "\n"}),
			"bytes", "array[int8, 1:8]"), "varlen")
		out.Struct(argument, emit.Fields("space", `stringnoz[" "]`, "value", "array["+piece+", 1:4]"), "packed")
		out.Struct(command, emit.Fields("word", word, "number", "array["+number+", 0:1]",
			"arguments", "array["+argument+", 0:4]"), "packed")
		out.Union(name, emit.Fields("number", number, "command", command, "pieces", "array["+piece+"]",
			"bytes", "array[int8]"), "varlen")
	})
}
