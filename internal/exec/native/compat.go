package native

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"longtail/descriptions"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

// CompatArch is the architecture of the programs that make 32-bit calls on an x86-64 kernel.
const CompatArch = "386"

// nativeNumbers holds the constants that number the 64-bit calls.
var nativeNumbers = sync.OnceValue(func() map[string]uint64 {
	sources, _ := syzlang.ReadFS(descriptions.FS(), "")
	sources = slices.DeleteFunc(sources, func(s syzlang.Source) bool {
		return !strings.Contains(s.Name, "numbers.txt")
	})
	compiled, err := syzlang.Compile(sources, "amd64")
	if err != nil {
		panic(err) // the descriptions' tests compile the same files
	}
	return compiled.Target.Consts
})

var compatSuffix = regexp.MustCompile(`(?:_time64|64|32)$`)

// compatWord is callWord for a 32-bit call. The executor knows what a call leaves behind by its 64-bit twin.
func compatWord(call *prog.Syscall) uint64 {
	const numberMask, compatShift, noTwin = 0xffff, 48, firstPseudoCall - 1
	word := callWord(call)
	if call.Pseudo {
		return word
	}
	twin, ok := nativeNumbers()["__NR_"+call.CallName]
	if !ok {
		twin, ok = nativeNumbers()["__NR_"+compatSuffix.ReplaceAllString(call.CallName, "")]
	}
	if !ok {
		twin = noTwin
	}
	return word&^numberMask | twin | word&numberMask<<compatShift
}

// only64Bit matches the calls that the executor's own 64-bit code makes, and whose arguments would not fit it.
var only64Bit = regexp.MustCompile(`^(?:clone3?|v?fork|syz_(?:io_uring_\w+|ublk_\w+|usb_\w+|kvm_\w+|fuse_handle_req))$`)
