package fleet

import (
	"path/filepath"
	"testing"

	"longtail/internal/disk/disktest"
)

func TestWhatAServerHasAcknowledgedSurvivesAPowerCut(t *testing.T) {
	d, ctx := disktest.New(t), t.Context()
	link := connect(t, at(startBroker(t, filepath.Join(d.Dir, "nats"), ":0", nil)))
	must(t, link.Prepare(ctx, 0))
	must(t, link.put(ctx, crashBucket, "found.id", part{Title: "a title"}))
	_, err := link.js.Publish(ctx, programSubject, []byte("a program"))
	must(t, err)

	after := connect(t, at(startBroker(t, filepath.Join(d.AfterPowerCut(t), "nats"), ":0", nil)))
	var crash part
	if _, err := after.get(ctx, crashBucket, "found.id", &crash); crash.Title != "a title" {
		t.Error(crash, err)
	}
	stream, err := after.js.Stream(ctx, programStream)
	must(t, err)
	if state := stream.CachedInfo().State; state.Msgs != 1 {
		t.Error(state)
	}
}
