package ioctls

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// The code is read before the compiler has judged it, so any text must be safe to read.
func TestDamagedCodeIsReadWithoutPanic(t *testing.T) {
	var whole tokens
	for _, name := range []string{"widget.h", "main.c", "control.c"} {
		text, err := os.ReadFile("../testdata/widget/" + name)
		if err != nil {
			t.Fatal(err)
		}
		whole = append(whole, tokenize(string(text))...)
	}
	rnd, withCommands := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		damaged := slices.Clone(whole[:len(whole)-rnd.IntN(len(whole)/3)])
		for range rnd.IntN(20) {
			if at := rnd.IntN(len(damaged)); rnd.IntN(2) == 0 {
				damaged[at] = whole[rnd.IntN(len(whole))]
			} else {
				damaged = slices.Delete(damaged, at, min(at+1+rnd.IntN(6), len(damaged)))
			}
		}
		text := "# 1 \"a.c\"\n; " + strings.Join(damaged, " ") + "\n"
		d := &Driver{source: readSource(text, func(string) bool { return true })}
		d.source.devices()
		withoutCode(text, "a.c", d.source)
		d.analyse(false)
		if len(d.commands) > 0 {
			withCommands++
		}
	}
	if withCommands == 0 {
		t.Error("no damaged source had a command")
	}
}
