package fleet

import (
	"context"
	"strings"
	"time"
)

// Claim reports whether a call is this machine's to ask a model about. While the fleet cannot be
// asked, none is. It is for one goroutine.
func (m *Member) Claim(ctx context.Context, call string) bool {
	if time.Since(m.taken[call]) < time.Hour || !m.conn.IsConnected() {
		return false
	}
	// A key cannot hold a dollar sign.
	key, holder := strings.ReplaceAll(call, "$", "="), ""
	created, err := m.create(ctx, targetBucket, key, m.name)
	if created || err != nil {
		return created
	}
	if _, err := m.get(ctx, targetBucket, key, &holder); err != nil || holder == "" {
		return false
	}
	if holder != m.name {
		m.taken[call] = time.Now()
		return false
	}
	return m.put(ctx, targetBucket, key, m.name) == nil
}
