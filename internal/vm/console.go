package vm

import (
	"bytes"
	"sync"
)

const (
	// consoleKept is how much output stays from before a crash report, and how much of the report.
	consoleKept = 256 << 10
	maxLine     = 4 << 10
)

// Console keeps the end of a guest's output, however much the guest prints.
type Console struct {
	alarm  func(string) bool
	raised chan struct{}

	mu   sync.Mutex
	text []byte
	// unread counts the bytes at the end of text that are not yet a whole line.
	unread int
	// limit is 0 until the alarm. Then the start of the report matters more than what follows.
	limit int
}

// NewConsole returns a console that raises its alarm at the first line for which alarm is true.
func NewConsole(alarm func(string) bool) *Console {
	return &Console{alarm: alarm, raised: make(chan struct{})}
}

// Write implements io.Writer.
func (c *Console) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for piece := range bytes.Lines(bytes.ReplaceAll(data, []byte("\r"), nil)) {
		if c.limit > 0 {
			c.text = append(c.text, piece[:min(len(piece), c.limit-len(c.text))]...)
			continue
		}
		c.text, c.unread = append(c.text, piece...), c.unread+len(piece)
		if piece[len(piece)-1] == '\n' || c.unread > maxLine {
			c.endLine()
		}
	}
	return len(data), nil
}

func (c *Console) endLine() {
	if c.alarm != nil && c.alarm(string(c.text[len(c.text)-c.unread:])) {
		c.limit = len(c.text) + consoleKept
		close(c.raised)
	} else if len(c.text) > 2*consoleKept {
		c.text = append(c.text[:0], c.text[len(c.text)-consoleKept:]...)
	}
	c.unread = 0
}

// Text returns the output that is kept.
func (c *Console) Text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.text)
}

// Alarm is closed when a line of output starts a crash report.
func (c *Console) Alarm() <-chan struct{} { return c.raised }
