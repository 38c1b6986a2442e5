package qemu

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"

	"longtail/internal/vm"
)

var memoryWord = regexp.MustCompile(`0x([0-9a-f]{16})`)

// words reads 16 bytes of a CPU's virtual memory.
func (m *monitor) words(cpu int, address uint64) (words [2]uint64, ok bool) {
	found := memoryWord.FindAllStringSubmatch(m.human(cpu, fmt.Sprintf("x/2gx %#x", address)), len(words))
	for i, word := range found {
		words[i], _ = strconv.ParseUint(word[1], 16, 64)
	}
	return words, len(found) == len(words)
}

// unwind follows frames, each of which holds its caller's frame and the address to return to.
func (m *monitor) unwind(cpu int, s *vm.Sample, frame uint64) {
	for s.InKernel && frame-s.StackPointer < vm.StackBytes && len(s.Stack) < maxFrames {
		words, ok := m.words(cpu, frame)
		if !ok {
			break
		}
		frame = words[0]
		s.Stack = append(s.Stack, words[1])
	}
}

// frameless matches, in hex, "push %rbp" after any endbr64 and ftrace's nop, or "ret".
var frameless = regexp.MustCompile(`^(f30f1efa)?(0f1f440000)?55|^c3`)

// hiddenCaller returns the address that an x86 function will return to, if it has no frame yet, or none any more.
// The frame pointer is then its caller's, and following that would leave the caller out. Code is at the instruction
// pointer, and top at the stack pointer.
func hiddenCaller(code, top [2]uint64, framePointer uint64) []uint64 {
	bytes, _ := binary.Append(nil, binary.LittleEndian, code)
	switch {
	case frameless.MatchString(hex.EncodeToString(bytes)):
		return top[:1]
	// It has pushed the frame pointer, and has yet to set it.
	case top[0] == framePointer && framePointer != 0:
		return top[1:]
	}
	return nil
}
