package vm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAFloodNeitherGrowsTheConsoleNorBuriesTheReport(t *testing.T) {
	c := NewConsole(func(line string) bool { return strings.HasPrefix(line, "BUG: ") })
	flood := strings.Repeat("x", 10*consoleKept)
	fmt.Fprint(c, flood, "\r\nbefore\r\nBU")
	select {
	case <-c.Alarm():
		t.Fatal("the alarm is early")
	default:
	}
	fmt.Fprint(c, "G: here\r\n", flood, "\nBUG: again\n")
	<-c.Alarm()
	if text := c.Text(); !strings.Contains(text, "\nbefore\nBUG: here\n") || len(text) > 3*consoleKept {
		t.Errorf("%d bytes are kept", len(text))
	}
}

func TestTheKernelsLinesComeOutOfTheExecutors(t *testing.T) {
	const executor = "longtail: running task 116:\n[<0>] xas_load+0x3d/0x5d0\n[<0>] ufs_lookup+0x8a/0x100\n" +
		"longtail: leak:  comm \"[1.000000] BUG:\"\nlongtail: no more blocked tasks.\n"
	rnd := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		c := NewConsole(func(line string) bool { return strings.HasPrefix(line, "[  101.000003][  T116] BUG: ") })
		var kernel, mixed strings.Builder
		count := 0
		for _, b := range []byte(strings.ReplaceAll(executor, "\n", "\r\n")) {
			for ; rnd.IntN(8) == 0; count++ {
				line := fmt.Sprintf("[  101.%06d][  T116] BUG: longtail: [    1.000000]", count)
				kernel.WriteString(line + "\n")
				mixed.WriteString(line + "\r\n")
			}
			mixed.WriteByte(b)
		}
		for piece := range slices.Chunk([]byte(mixed.String()), 1+rnd.IntN(100)) {
			_, _ = c.Write(piece)
		}
		var gotKernel, gotExecutor string
		for line := range strings.Lines(c.Text()) {
			if strings.HasPrefix(line, "[  101.") {
				gotKernel += line
			} else {
				gotExecutor += line
			}
		}
		if gotKernel != kernel.String() || gotExecutor != executor {
			t.Fatalf("the console has:\n%s", c.Text())
		}
		select {
		case <-c.Alarm():
		default:
			t.Fatalf("no alarm after:\n%s", c.Text())
		}
	}
}

func TestOtherOutputStaysAsItCame(t *testing.T) {
	const text = "Booting from ROM..[    0.000000] Linux version\n12:[    1.500000] found by grep\nlongtail: cut sh"
	c := NewConsole(nil)
	fmt.Fprint(c, text)
	if c.Text() != text {
		t.Errorf("the console has %q", c.Text())
	}
}

func TestAFloodDoesNotPushOutWhatTheExecutorHasSaid(t *testing.T) {
	const said = "longtail: running task 116:\n[<0>] ufs_lookup+0x8a/0x100\n"
	c := NewConsole(nil)
	flood := strings.Repeat("[  101.000003][  T116] bad entry in directory\n", consoleKept/4)
	fmt.Fprint(c, "longtail: no more leaks.\n")
	c.Mark()
	fmt.Fprint(c, flood, said, flood)
	if got := ExecutorLines(c.SinceMark()); got != said {
		t.Errorf("the executor has said %q", got)
	}
	fmt.Fprint(c, strings.Repeat(said, consoleKept/4))
	if c.Len() > 3*consoleKept {
		t.Errorf("%d bytes are kept", c.Len())
	}
}
