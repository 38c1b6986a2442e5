package prog

import (
	"slices"
	"strings"
)

// fileCalls names the calls that reach a file system's own code, the more fruitful ones several times.
var fileCalls = strings.Fields(`
	open openat openat openat creat mkdir mkdirat mknodat symlink symlinkat link linkat rename renameat2 renameat2
	unlink unlinkat unlinkat rmdir truncate truncate readlink chmod chown newfstatat statfs syncfs
	setxattr setxattr getxattr listxattr removexattr getdents64 getdents64
	read read write write pwrite64 pwrite64 pwritev2 ftruncate fallocate fsync lseek sendfile copy_file_range
	ioctl$FITRIM ioctl$FS_IOC_FIEMAP ioctl$FIBMAP ioctl$FS_IOC_SETFLAGS`)

// The names are those that scripts/populate.c makes, and a few that are free.
var (
	imageFiles = []string{
		"file0", "file0", "file1/file0", "file2", "file3", "file4", "file5", "file5", "file1/file5",
		"file1/a-name-that-takes-up-room-in-its-directory-3",
		// These split a directory's block, and go through the file system's own character sets.
		"file1/" + strings.Repeat("long", 50), "file\u00e9\u4e2d\U0001f600",
	}
	imageDirectories = []string{".", "file1", "file6", "file6", "file1/file6"}
)

// A mount costs as much as dozens of calls, so it is followed by many.
const minFileWork, maxFileWork = 16, 32

// fileWorkOf returns the name in fileCalls that a call serves, or "". A variant must take any file, by its name or
// a plain descriptor, and not one of a special kind.
func (t *Target) fileWorkOf(call *Syscall) string {
	if slices.Contains(fileCalls, call.Name) {
		return call.Name
	}
	if slices.Contains(fileCalls, call.CallName) && t.takesAnyPath(call) {
		return call.CallName
	}
	return ""
}

func (t *Target) takesAnyPath(call *Syscall) bool {
	isSpecial := func(r *Resource) bool {
		return !slices.Contains([]string{"fd", "fd_dir", "fd_file", "uid", "gid"}, r.Name)
	}
	if slices.ContainsFunc(slices.Concat(t.usage(call).takes, t.usage(call).makes), isSpecial) {
		return false
	}
	return slices.ContainsFunc(call.Args, func(f Field) bool { return isFilename(f.Type) })
}

func isFilename(t Type) bool {
	pointer, ok := t.(*PtrType)
	if !ok {
		return false
	}
	buffer, ok := pointer.Elem.(*BufferType)
	return ok && buffer.Kind == BufferFilename
}

// workOnFiles has a mount enter its file system, and appends calls on the files there.
func (b *builder) workOnFiles(mount *Call) {
	const enterArg = 4
	if len(mount.Args) <= enterArg || formOf(mount.Args[enterArg].Type) != formNumber {
		return
	}
	mount.Args[enterArg].Val = 1
	var open []*Arg
	for range minFileWork + b.rnd.IntN(maxFileWork-minFileWork+1) {
		name := pick(b.rnd, fileCalls)
		takesFile := len(b.fileWork[name]) > 0 && len(b.fileWork[name][0].Args) > 0 &&
			isPlainFile(b.fileWork[name][0].Args[0].Type)
		if takesFile && len(open) == 0 {
			name = "openat"
		}
		if name == "getdents64" && b.oneIn(2) && b.listSubdirectory(mount) {
			continue
		}
		if len(b.fileWork[name]) == 0 || len(b.calls) >= MaxCalls {
			continue
		}
		c := b.fileCall(pick(b.rnd, b.fileWork[name]), mount, open)
		addIf(&open, c.Ret, c.Ret != nil && !c.Meta.Ret.Resource.Is("fd_dir"))
	}
}

// listSubdirectory reads the directory that is too large for its inode.
func (b *builder) listSubdirectory(mount *Call) bool {
	const pathArg, flagsArg = 1, 2
	opens, lists := b.target.Syscall("openat"), b.fileWork["getdents64"]
	if !slices.Contains(b.fileWork["openat"], opens) || len(lists) == 0 || opens.Ret == nil ||
		len(opens.Args) <= flagsArg || !isFilename(opens.Args[pathArg].Type) {
		return false
	}
	open := b.fileCall(opens, mount, nil)
	open.Args[pathArg].Inner[0].Data = "./file1\x00"
	open.Args[flagsArg].Val = 0
	b.fileCall(lists[0], open, nil)
	return true
}

func isPlainFile(t Type) bool {
	resource, ok := t.(*ResourceType)
	return ok && resource.Resource.Is("fd") && !resource.Resource.Is("fd_dir")
}

// Flags of open, which are the same on every architecture that has an executor.
const (
	openReadWrite = 0x2
	openCreate    = 0x40
	openExtras    = 0x200 | 0x400 | 0x1000 // O_TRUNC, O_APPEND, O_DSYNC
)

// fileCall appends a call whose names and descriptors lead into a mount.
func (b *builder) fileCall(meta *Syscall, mount *Call, open []*Arg) *Call {
	b.budget, b.depth, b.tame = valuesPerCall, 0, !b.oneIn(3)
	defer func() { b.tame = false }()
	names := imageFiles
	if strings.Contains(meta.CallName, "dir") || b.oneIn(8) {
		names = imageDirectories
	}
	c := newCall(meta)
	for i, field := range meta.Args {
		resource, _ := field.Type.(*ResourceType)
		switch {
		case resource != nil && resource.Resource.Is("fd"):
			c.Args[i] = b.target.defaultArg(resource, DirIn)
			if isPlainFile(resource) && len(open) > 0 && meta.CallName != "getdents64" {
				c.Args[i].Source = pick(b.rnd, open)
				c.Args[i].Val = 0
			} else if mount.Ret != nil {
				c.Args[i].Source = mount.Ret
				c.Args[i].Val = 0
			}
		case isFilename(field.Type):
			c.Args[i] = b.target.defaultArg(field.Type, DirIn)
			if len(c.Args[i].Inner) > 0 {
				c.Args[i].Inner[0].Data = "./" + pick(b.rnd, names) + "\x00"
				c.Args[i].unplaced = true
			}
		default:
			c.Args[i] = b.arg(field.Type, DirIn)
			b.enlarge(c.Args[i])
		}
		if _, isFlags := field.Type.(*FlagsType); isFlags && field.Name == "flags" &&
			strings.HasPrefix(meta.CallName, "open") {
			c.Args[i].Val = b.openFlags(c.Args[i].Val)
		}
	}
	c.assignLengths(nil)
	b.target.mend(c, b.arg)
	b.add(c)
	return c
}

// enlarge mostly makes a buffer large enough for a whole directory, or to need new blocks.
func (b *builder) enlarge(pointer *Arg) {
	if len(pointer.Inner) != 1 || b.oneIn(4) {
		return
	}
	a := pointer.Inner[0]
	if t, ok := a.Type.(*BufferType); !ok || t.Kind != BufferBlob || !t.Varlen || t.Ranged {
		return
	}
	if a.Dir == DirOut {
		a.Val = 4096
	} else if size := uint64(256) << b.rnd.IntN(8); size > uint64(len(a.Data)) {
		a.Data = resize(a.Data, size+b.rnd.Uint64N(size))
	}
}

// openFlags mostly replaces random flags, which few files open with.
func (b *builder) openFlags(random uint64) uint64 {
	switch roll := b.rnd.IntN(8); {
	case roll < 2:
		return 0
	case roll < 5:
		return openReadWrite | openCreate
	case roll < 7:
		return openReadWrite | openCreate | openExtras&b.rnd.Uint64()
	}
	return openReadWrite | openCreate | random
}
