package corpus

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestSearchingAndWitnesses(t *testing.T) {
	store := open(t, t.TempDir())
	for i, text := range []string{"set_a(100%)\nb()", "setxa()", "b()"} {
		if err := store.Add("k", Record{Text: text, Blocks: []uint32{uint32(i), 7 + uint32(i)%2}}); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want ...string) func([]Program, error) {
		return func(found []Program, err error) {
			t.Helper()
			if err != nil ||
				!slices.EqualFunc(found, want, func(p Program, text string) bool { return p.Text == text }) {
				t.Errorf("got %+v (%v), want %q", found, err, want)
			}
		}
	}
	expect("b()", "setxa()")(store.Search(nil, math.MaxInt64, 2))
	expect("set_a(100%)\nb()")(store.Search(nil, 2, 2))
	for _, words := range [][]string{{"set_"}, {"%"}, {"B(", "set"}} {
		expect("set_a(100%)\nb()")(store.Search(words, math.MaxInt64, 9))
	}
	expect()(store.Search([]string{"' OR 1=1 --"}, math.MaxInt64, 9))
	for _, name := range []string{Hash("b()"), strings.ToUpper(Hash("b()")[:12]) + ".prog"} {
		expect("b()")(store.Search([]string{name}, math.MaxInt64, 9))
	}
	if matches, err := store.Matches([]string{"b()"}); matches != 2 {
		t.Error(matches, err)
	}
	expect("b()", "set_a(100%)\nb()")(store.Reaching("k", []uint32{7}, 9))
	expect()(store.Reaching("other", []uint32{7}, 9))
}
