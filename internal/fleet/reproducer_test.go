package fleet

import (
	"testing"

	"longtail/internal/crash"
)

func TestAInFleetducerTakesNoFileOfAnother(t *testing.T) {
	store := crash.NewStore(t.TempDir())
	saved, err := store.Add(&crash.Report{Title: "bug"}, "log", 0)
	must(t, err)
	const useless = "# Crashed in 0 of 5 runs.\ngetpid()\n"
	must(t, saved.SetReproducer(useless, [2]string{crash.ReproCFile, "old"}))

	// The first has lost its program to the size of a message.
	for _, files := range []map[string]string{{crash.ReproCFile: "orphan"}, {crash.ReproFile: useless + "gettid()\n"}} {
		if _, isNew, err := savePart(store, reproPart, part{Title: "bug", Files: files}); isNew || err != nil {
			t.Errorf("%v was taken: %v", files, err)
		}
	}
	_, isNew, err := savePart(store, reproPart,
		part{Title: "bug", Files: map[string]string{crash.ReproFile: "getuid()\n"}})
	if !isNew || err != nil || !saved.Settled() || saved.Read(crash.ReproCFile) != "" {
		t.Errorf("%v, %v, with the C form %q", isNew, err, saved.Read(crash.ReproCFile))
	}
}
