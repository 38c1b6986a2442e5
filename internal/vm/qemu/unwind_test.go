package qemu

import (
	"slices"
	"testing"
)

func TestAFunctionWithoutItsFrameDoesNotHideItsCaller(t *testing.T) {
	const caller, frame, local = 0xffffffff81000123, 0xffff888000007c88, 7
	for name, c := range map[string]struct {
		code, top [2]uint64
		want      []uint64
	}{
		"at its push":          {[2]uint64{0xe5894855}, [2]uint64{caller, local}, []uint64{caller}},
		"at endbr64 and nop":   {[2]uint64{0x00441f0ffa1e0ff3, 0x5500}, [2]uint64{caller, local}, []uint64{caller}},
		"after its push":       {[2]uint64{0xe58948}, [2]uint64{frame, caller}, []uint64{caller}},
		"at its return":        {[2]uint64{0xc3}, [2]uint64{caller, local}, []uint64{caller}},
		"in its body":          {[2]uint64{0x90f3}, [2]uint64{caller, local}, nil},
		"at a nop in its body": {[2]uint64{0x900000441f0f}, [2]uint64{caller, local}, nil},
	} {
		if got := hiddenCaller(c.code, c.top, frame); !slices.Equal(got, c.want) {
			t.Errorf("%s: %x", name, got)
		}
	}
}
