package cli

import (
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lmittmann/tint"
)

// logOutput is where log lines go: stderr, or for a while the live panel, which keeps below them.
type logOutput struct{ to atomic.Pointer[io.Writer] }

func (o *logOutput) use(w io.Writer) { o.to.Store(&w) }

func (o *logOutput) Write(lines []byte) (int, error) { return (*o.to.Load()).Write(lines) }

func newLogHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return tint.NewTextHandler(w,
		&tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: true, ReplaceAttr: dropNil})
}

// dropNil lets a line name an error that there may not be.
func dropNil(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Any() == nil {
		return slog.Attr{}
	}
	return attr
}
