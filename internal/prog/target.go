// Package prog models system calls and the programs made of them: their types, their text and
// binary forms, and how they are generated, mutated and minimised. It does no I/O.
package prog

import (
	"sync"
	"time"
)

// Arch holds the facts about a CPU architecture that shape types and programs.
type Arch struct {
	Name       string
	PtrSize    uint64
	Int64Align uint64
	PageSize   uint64
	// DataOffset is the address of the DataSize bytes that an executor maps for programs.
	DataOffset uint64
}

// DataSize is the size of the memory that programs point into.
const DataSize = 16 << 20

// Arches lists the architectures that descriptions can be compiled for, by syzkaller's names.
var Arches = map[string]Arch{
	"amd64":    {Name: "amd64", PtrSize: 8, Int64Align: 8, PageSize: 4096, DataOffset: 0x200000000000},
	"386":      {Name: "386", PtrSize: 4, Int64Align: 4, PageSize: 4096, DataOffset: 0x80000000},
	"arm64":    {Name: "arm64", PtrSize: 8, Int64Align: 8, PageSize: 4096, DataOffset: 0x20000000},
	"arm":      {Name: "arm", PtrSize: 4, Int64Align: 8, PageSize: 4096, DataOffset: 0x20000000},
	"mips64le": {Name: "mips64le", PtrSize: 8, Int64Align: 8, PageSize: 4096, DataOffset: 0x20000000},
	"ppc64le":  {Name: "ppc64le", PtrSize: 8, Int64Align: 8, PageSize: 64 << 10, DataOffset: 0x200000000000},
	"s390x":    {Name: "s390x", PtrSize: 8, Int64Align: 8, PageSize: 4096, DataOffset: 0xfffff000},
	"riscv64":  {Name: "riscv64", PtrSize: 8, Int64Align: 8, PageSize: 4096, DataOffset: 0x200000000000},
}

// Resource is a kind of value that one call makes and others use, such as a descriptor.
type Resource struct {
	Name string
	// Lineage names the resource's ancestors, root first, and ends with Name.
	Lineage []string
	// Values lists the special values, inherited ones first. It is never empty: the first is the default.
	Values []uint64
}

// MaxArgs is the most arguments that executors pass to a call.
const MaxArgs = 9

// Syscall is one described call or variant.
type Syscall struct {
	// ID is the index in Target.Syscalls.
	ID int
	// Name is the full name, such as "bind$inet"; CallName is the part before the "$".
	Name, CallName string
	// NR is the kernel's number for the call. Pseudo-syscalls (syz_*) have none.
	NR     uint64
	Pseudo bool
	// File is the base name of the description file that declares the call, without ".txt". Path is its whole name.
	File, Path string
	Args       []Field
	// Ret is nil unless the call returns a resource.
	Ret   *ResourceType
	Attrs CallAttrs
	// Images holds zlib data for the call's compressed_image.
	Images []string
}

// CanGenerate reports whether a call can be made from nothing. Most that are marked otherwise lack only an image.
func (c *Syscall) CanGenerate() bool { return !c.Attrs.NoGenerate || len(c.Images) > 0 }

// CallAttrs holds a call's attributes, as syzlang names them.
type CallAttrs struct {
	Timeout, ProgTimeout time.Duration
	Fsck, Filesystem     string

	Disabled, IgnoreReturn, BreaksReturns bool
	NoGenerate, NoMinimize, NoSquash      bool
	RemoteCover, Snapshot, KFuzzTest      bool
	Automatic, AutomaticHelper            bool
}

// Target is a compiled set of descriptions for one architecture.
type Target struct {
	Arch
	// Syscalls is sorted by name, which makes IDs agree with syzkaller's for the same descriptions.
	Syscalls []*Syscall
	// Resources is sorted by name.
	Resources []*Resource
	Consts    map[string]uint64

	byName map[string]*Syscall
	// byCallName lists the variants of each call.
	byCallName func() map[string][]*Syscall
	usages     []func() *usage
}

// NewTarget indexes calls, which must be sorted by name, and gives them their IDs.
func NewTarget(arch Arch, calls []*Syscall, resources []*Resource, consts map[string]uint64) *Target {
	t := &Target{Arch: arch, Syscalls: calls, Resources: resources, Consts: consts}
	t.byName = make(map[string]*Syscall, len(calls))
	for id, call := range calls {
		call.ID = id
		t.byName[call.Name] = call
		t.usages = append(t.usages, sync.OnceValue(func() *usage { return findUsage(call) }))
	}
	t.byCallName = sync.OnceValue(func() map[string][]*Syscall {
		variants := map[string][]*Syscall{}
		for _, call := range calls {
			variants[call.CallName] = append(variants[call.CallName], call)
		}
		return variants
	})
	return t
}

// Syscall returns the call with this full name, or nil.
func (t *Target) Syscall(name string) *Syscall { return t.byName[name] }
