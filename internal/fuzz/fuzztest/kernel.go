// Package fuzztest has a toy kernel, for testing the fuzzing loop and its users with no guest.
package fuzztest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

// Descriptions has the toy kernel's calls.
const Descriptions = `
resource lock[int32]: -1
syz_open() lock
syz_turn(l lock, digit int8[0:15])
syz_key(l lock, key int64)
syz_noise()
syz_leftover()
`

// The toy kernel's secrets, and the blocks behind them.
const (
	Key      = 0x5a17c3e9b2f04d61
	KeyBlock = 0x500000

	FirstDigitBlock = 0x400000 + 1<<12
	UnlockedBlock   = 0x400000 + 6<<12
)

var combination = []uint64{3, 14, 1, 5, 9, 2}

// Compile returns a target and the calls that can be enabled.
func Compile(tb testing.TB, descriptions string) (*prog.Target, []*prog.Syscall) {
	compiled, err := syzlang.Compile([]syzlang.Source{
		{Name: "toy.txt", Text: descriptions}, {Name: "toy.txt.const", Text: "arches = amd64\n__NR_ioctl = 16\n"},
	}, "amd64")
	if err != nil {
		tb.Fatal(err)
	}
	isDisabled := func(call *prog.Syscall) bool { return call.Attrs.Disabled }
	return compiled.Target, slices.DeleteFunc(slices.Clone(compiled.Target.Syscalls), isDisabled)
}

// EntryBlock returns the block that a call always reaches.
func EntryBlock(call *prog.Syscall) uint64 { return uint64(call.ID+1) << 12 }

// Kernel has a six-digit combination lock, a magic key, a call whose trace is noise, and one
// that finds something only in a process that has been used before.
type Kernel struct {
	// Seen holds the blocks that have been reached, and Made counts the calls by name.
	Seen map[uint64]bool
	Made map[string]int

	rnd *rand.Rand
}

// NewKernel returns one that has run nothing.
func NewKernel() *Kernel {
	return &Kernel{Seen: map[uint64]bool{}, Made: map[string]int{}, rnd: rand.New(rand.NewPCG(1, 2))}
}

// Run returns a request's result.
func (k *Kernel) Run(r *exec.Request) *exec.Result {
	result, turned := &exec.Result{Elapsed: time.Millisecond}, map[*prog.Arg]uint64{}
	for _, c := range r.Prog.Calls {
		call := k.call(c, r.Fresh, turned)
		k.Made[c.Meta.Name]++
		for _, block := range call.Trace {
			k.Seen[block] = true
		}
		result.Calls = append(result.Calls, call)
	}
	return result
}

func (k *Kernel) call(c *prog.Call, fresh bool, turned map[*prog.Arg]uint64) exec.CallResult {
	call := exec.CallResult{Started: true, Finished: true, Trace: []uint64{EntryBlock(c.Meta)}}
	switch name := c.Meta.Name; {
	case len(c.Args) > 0 && c.Args[0].Source == nil:
		call.Errno = 9
	case name == "syz_turn":
		lock := c.Args[0].Source
		if turned[lock] < 6 && c.Args[1].Val == combination[turned[lock]] {
			call.Trace = append(call.Trace, FirstDigitBlock+turned[lock]<<12)
			turned[lock]++
		} else {
			turned[lock] = 0
		}
	case name == "syz_key":
		call.Comparisons = []prog.Comparison{{PC: 1, A: Key, B: c.Args[1].Val, Size: 8, Const: true}}
		if c.Args[1].Val == Key {
			call.Trace = append(call.Trace, KeyBlock)
		}
	case name == "syz_noise" && k.rnd.IntN(20) == 0:
		call.Trace = append(call.Trace, 0x600000+k.rnd.Uint64N(200)<<12)
	case name == "syz_leftover" && !fresh:
		call.Trace = append(call.Trace, 0x700000)
	}
	return call
}
