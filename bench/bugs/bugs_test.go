package main

import (
	"slices"
	"testing"
)

func TestTitlesOfOneCauseAreOneBug(t *testing.T) {
	c := parseCauses("\ufeff# notes\r\n\r\n kernel BUG in a_get \tWARNING in a_put\r\n")
	got := c.bugs([]found{
		{Title: "KASAN: slab-out-of-bounds Read in b_read", Seconds: 9, Reproduced: true, InC: true},
		{Title: "KASAN: use-after-free Read in b_read", Seconds: 2},
		{Title: "WARNING in a_put", Seconds: 3},
		{Title: "kernel BUG in a_get", Seconds: 4, Reproduced: true},
		{Title: "SYZFAIL: mount failed", Seconds: 1},
		{OwnTitle: "lost connection to test machine"},
	})
	want := []found{
		{Title: "KASAN: use-after-free Read in b_read", Seconds: 2, Reproduced: true, InC: true},
		{Title: "WARNING in a_put", Seconds: 3, Reproduced: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
}
