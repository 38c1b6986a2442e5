package cli

import (
	"io"
	"log/slog"
	"time"

	"github.com/lmittmann/tint"
)

func newLogHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return tint.NewTextHandler(w, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: true})
}
