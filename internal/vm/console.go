package vm

import (
	"bytes"
	"sync"
)

const (
	// consoleKept is how much output stays from before a crash report, and how much of the report.
	consoleKept = 256 << 10
	// executorKept holds the stacks of dozens of tasks.
	executorKept = 64 << 10
	maxLine      = 4 << 10
)

// Console keeps the end of a guest's output, however much the guest prints.
type Console struct {
	alarm  func(string) bool
	raised chan struct{}

	mu   sync.Mutex
	text []byte
	// except, if set, has the lines that raise no alarm after all.
	except func(string) bool
	// unread counts the bytes at the end of text that are not yet a whole line.
	unread int
	// limit is 0 until the alarm. Then the start of the report matters more than what follows.
	limit int
	// marked counts the bytes at the end of text that have come since Mark.
	marked int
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
			piece = piece[:min(len(piece), c.limit-len(c.text))]
		}
		if len(piece) == 0 {
			break
		}
		c.text = append(c.text, piece...)
		c.marked += len(piece)
		c.unread += len(piece)
		if piece[len(piece)-1] == '\n' || c.unread > maxLine {
			c.endLine()
		}
	}
	return len(data), nil
}

func (c *Console) endLine() {
	line := c.text[len(c.text)-c.unread:]
	c.unread = untangle(line)
	if c.limit > 0 {
		return
	}
	whole := string(line[:len(line)-c.unread])
	if c.Starts(whole) && (c.except == nil || !c.except(whole)) {
		c.limit = len(c.text) + consoleKept
		close(c.raised)
	} else if len(c.text) > 2*consoleKept {
		c.trim()
	}
}

// trim drops old output, but for what the executor has said since the mark: a kernel that spins often floods its log.
func (c *Console) trim() {
	cut := len(c.text) - consoleKept
	mark := min(max(len(c.text)-c.marked, 0), cut)
	spared := ExecutorLines(string(c.text[mark:cut]))
	spared = spared[max(len(spared)-executorKept, 0):]
	c.text = append(append(c.text[:0], spared...), c.text[cut:]...)
	c.marked = min(c.marked, len(c.text))
}

// Text returns the output that is kept.
func (c *Console) Text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.text)
}

// Len returns the length of Text.
func (c *Console) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.text)
}

// Mark notes how far the output has come.
func (c *Console) Mark() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.marked = 0
}

// SinceMark returns the part of Text that has come since the last Mark.
func (c *Console) SinceMark() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.text[max(len(c.text)-c.marked, 0):])
}

// Starts reports whether a line would raise the alarm.
func (c *Console) Starts(line string) bool { return c.alarm != nil && c.alarm(line) }

// Except keeps some lines from raising the alarm.
func (c *Console) Except(lines func(string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.except = lines
}

// Alarm is closed when a line of output starts a crash report.
func (c *Console) Alarm() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raised
}

// Rearm drops the output so far, whose report has been dealt with, and waits for another.
func (c *Console) Rearm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = nil
	c.unread = 0
	c.limit = 0
	c.marked = 0
	c.raised = make(chan struct{})
}
