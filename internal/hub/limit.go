package hub

import (
	"fmt"
	"io"
)

// gob decodes a message whole, and makes 24 bytes of each element of a list, which can take one byte to send.
// But a short element starts with its length or ends with a zero, and program text has no such bytes besides
// its line ends. So counting them bounds the elements before any is made.
const (
	// A reply holds about 100 programs, which seldom have over 1 MiB each. It can hold a whole corpus.
	maxReply        = 256 << 20
	maxControlBytes = 10 * maxCorpus
	maxLines        = 64 * maxCorpus
)

// limitedReply fails once a reply is over a limit.
type limitedReply struct {
	from                       io.Reader
	bytes, controlBytes, lines int
}

func (r *limitedReply) Read(data []byte) (int, error) {
	count, err := r.from.Read(data)
	r.bytes += count
	for _, c := range data[:count] {
		if c == '\n' {
			r.lines++
		} else if c < ' ' {
			r.controlBytes++
		}
	}
	switch {
	case r.bytes > maxReply:
		return 0, fmt.Errorf("its reply is over the limit of %d MiB", maxReply>>20)
	case r.controlBytes > maxControlBytes || r.lines > maxLines:
		return 0, fmt.Errorf("its reply is over the limit of %d lines, or of %d separators", maxLines, maxControlBytes)
	}
	return count, err
}
