package crash

import (
	"testing"
)

func queueWarning(caller string) string {
	return sampleOf("",
		"WARNING: CPU: 0 PID: 412 at kernel/workqueue.c:10 __queue_work+",
		"RIP: 0010:__queue_work+",
		"@trace queue_work_on "+caller+" vfs_write").log
}

// storeAs saves a log as a release would have that gave it another title.
func storeAs(t *testing.T, workdir, title, log string) Crash {
	saved, err := NewStore(workdir).Add(&Report{Title: title, Text: Parse(queueWarning("own")).Text}, log, 0)
	if err == nil {
		err = saved.Write([2]string{ReproFile, "# Title: " + title + "\n"})
	}
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestACrashUnderAnOldTitleGoesOn(t *testing.T) {
	const oldTitle, newTitle = "WARNING in __queue_work", "WARNING in own"
	for name, first := range map[string]string{
		"by its log":                       queueWarning("own"),
		"by its report, after one ignored": "BUG: workqueue lockup\n" + queueWarning("own"),
	} {
		t.Run(name, func(t *testing.T) {
			workdir := t.TempDir()
			old := storeAs(t, workdir, oldTitle, first)
			store := NewStore(workdir)
			if _, err := store.Add(Parse(queueWarning("own")), "again", 0); err != nil {
				t.Fatal(err)
			}
			for _, query := range []string{oldTitle, old.ID[:8], "__queue", newTitle, ID(newTitle)[:8], "in own"} {
				c, err := store.Find(query)
				if err != nil || c.ID != old.ID || c.Title != oldTitle || c.Count != 2 || !c.Reproduced {
					t.Errorf("%s: %+v %v", query, c, err)
				}
			}
			c, err := store.Get(ID(newTitle))
			if err != nil || c.Read("log0") != first || c.Read("log1") != "again" || store.CurrentTitle(c) != newTitle {
				t.Errorf("%+v %v", c, err)
			}

			// The old title took in the bugs of all callers.
			other, err := store.Add(Parse(queueWarning("other")), queueWarning("other"), 0)
			if err != nil || other.Title != "WARNING in other" || other.Count != 1 || other.Reproduced {
				t.Errorf("%+v %v", other, err)
			}
			if crashes, _ := store.List(); len(crashes) != 2 {
				t.Errorf("%+v", crashes)
			}
		})
	}
}

func TestOfTwoOldTitlesTheReproducedOneGoesOn(t *testing.T) {
	workdir := t.TempDir()
	if _, err := NewStore(workdir).Add(&Report{Title: "WARNING in queue_work_on"}, queueWarning("own"), 0); err != nil {
		t.Fatal(err)
	}
	reproduced := storeAs(t, workdir, "WARNING in __queue_work", queueWarning("own"))
	if c, err := NewStore(workdir).Add(Parse(queueWarning("own")), "again", 0); err != nil || c.ID != reproduced.ID {
		t.Errorf("%+v %v", c, err)
	}
}
