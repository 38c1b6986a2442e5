package corpus

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

const writerVariable = "LONGTAIL_TEST_WRITER"

// writeUntilKilled prints the count of programs after each that it has saved.
func writeUntilKilled(t *testing.T, workdir string) {
	store, _, err := OpenLocked(workdir)
	must(t, err)
	count, err := store.Count()
	for ; err == nil; count++ {
		err = store.Add("k", numberedRecord(count))
		fmt.Println(count + 1)
	}
	t.Fatal(err)
}

func TestAReaderSeesAllThatAnotherProcessHasSaved(t *testing.T) {
	if workdir := os.Getenv(writerVariable); workdir != "" {
		writeUntilKilled(t, workdir)
	}
	workdir := t.TempDir()
	must(t, open(t, workdir).Close())
	store := openExisting(t, workdir)
	saved := 0
	check := func() {
		t.Helper()
		if count, err := store.Check(); count < saved || err != nil {
			t.Fatalf("%d programs of %d: %v", count, saved, err)
		}
	}
	// The later runs are long enough for the log to start over.
	for run := range 10 {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), writerVariable+"="+workdir)
		pipe, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		check()
		counts := bufio.NewReader(pipe)
		for i := range 1 + 30*run {
			_, err := fmt.Fscanln(counts, &saved)
			must(t, err)
			if i%100 == 0 {
				check()
			}
		}
		must(t, writer.Process.Kill())
		check()
		_ = writer.Wait()
		check()
	}
}
