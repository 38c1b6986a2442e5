package vm

import (
	"fmt"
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
