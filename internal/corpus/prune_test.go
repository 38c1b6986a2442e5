package corpus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func reaching(text string, edges ...uint32) Record {
	return Record{Text: text, Signals: []Signal{{Edges: edges}}, Blocks: edges}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, store *Store, want ...string) {
	t.Helper()
	_, damage := store.Check()
	if texts, err := store.Texts(); err != nil || damage != nil || !slices.Equal(texts, want) {
		t.Errorf("%q, want %q (%v, %v)", texts, want, err, damage)
	}
}

func TestOnlyWhatIsNeedlessEverywhereIsPruned(t *testing.T) {
	store := open(t, t.TempDir())
	_, err := store.Import([]string{"imported"})
	must(t, err)
	must(t, store.UseKernel("old"))
	must(t, store.Add("old", reaching("shared", 9)))
	var claims []Claim
	for i, text := range []string{"imported", "shared", "found"} {
		must(t, store.Add("new", reaching(text, uint32(i))))
		claims = append(claims, Claim{Hash(text), 0})
	}
	if pruned, err := store.Replace("new", reaching("better", 0, 1, 2), claims); err != nil ||
		!slices.Equal(pruned, []string{Hash("found")}) {
		t.Error(pruned, err)
	}
	must(t, store.Add("new", Record{Text: "unproven", Signals: []Signal{{Call: -1}}}))
	holds(t, store, "imported", "shared", "better", "unproven")
	if found, err := store.Findings(1, 10); err != nil || len(found) != 1 || found[0].Text != "better" ||
		!slices.Equal(found[0].Blocks, []uint32{0, 1, 2}) {
		t.Error(found, err)
	}

	must(t, store.Save("blocks/old", 1))
	for i := range KernelsKept {
		must(t, store.UseKernel(fmt.Sprint(i)))
	}
	holds(t, store, "imported", "better", "unproven")
	if left, err := LoadAll[int](store, "blocks/"); err != nil || len(left) > 0 {
		t.Error(left, err)
	}
}

func TestAFindingsIDIsNeverUsedAgain(t *testing.T) {
	store := open(t, t.TempDir())
	must(t, store.Add("k", sample))
	first, _ := store.Findings(0, 1)
	must(t, store.Forget("k", []string{Hash(sample.Text)}))
	must(t, store.Add("k", sample))
	if again, err := store.Findings(first[0].ID, 1); err != nil || len(again) != 1 {
		t.Error(again, err)
	}
}

func TestOldValuesMakeWayForNewOnes(t *testing.T) {
	store := open(t, t.TempDir())
	for i, key := range []string{"other", "seed/a", "seed/b", "seed/c"} {
		must(t, store.Save(key, i))
	}
	must(t, store.KeepNewest("seed/", 2))
	if left, err := LoadAll[int](store, ""); err != nil || !slices.Equal(left, []int{0, 2, 3}) {
		t.Error(left, err)
	}
}

func TestCheckFindsAChangedProgram(t *testing.T) {
	workdir := t.TempDir()
	store := open(t, workdir)
	must(t, store.Add("k", sample))
	runSQL(t, workdir, "UPDATE programs SET text = 'getuid()'")
	if _, err := store.Check(); err == nil || !strings.Contains(err.Error(), "1 rows do not match") {
		t.Error(err)
	}
}
