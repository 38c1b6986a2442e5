package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
)

func find(t *testing.T, link *Link, group, text string, edges ...uint32) {
	record := corpus.Record{Text: text, Signals: []corpus.Signal{{Edges: edges}}}
	must(t, link.publish(t.Context(), group, fuzz.Shared{Finding: corpus.Finding{Kernel: "k", Record: record}}))
}

// inbox is the texts that a machine has been sent.
type inbox struct {
	mu    sync.Mutex
	texts []string
}

func (in *inbox) receive(found []fuzz.Shared, _ uint64) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range found {
		in.texts = append(in.texts, s.Text)
	}
	return nil
}

func (in *inbox) until(t *testing.T, last string) (texts []string) {
	await(t, last, func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		texts = slices.Clone(in.texts)
		return slices.Contains(texts, last)
	})
	return texts
}

func TestAGroupGetsEachEdgeOnceFromThreeServers(t *testing.T) {
	access := at(newFleet(t))
	link := connect(t, access)
	var own, foreign inbox
	others := &otherGroups{link, &memory{}, subjectOf("ours"), foreign.receive, map[string]uint64{}}
	background(t, func(ctx context.Context) { _ = link.receiveNews(ctx, &memory{}, subjectOf("ours"), own.receive) })
	background(t, func(ctx context.Context) { link.repeat(ctx, "others", relayInterval, others.receive) })

	var want []string
	// Each round has new relays, which know only what the streams hold.
	for round := range uint32(3) {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			for range 3 {
				r := &relay{Link: connect(t, access)}
				background(t, func(ctx context.Context) { r.repeat(ctx, "relaying", retryPause, r.run) })
			}
			first, wider := fmt.Sprint("first ", round), fmt.Sprint("wider ", round)
			find(t, link, "ours", first, 10*round)
			find(t, link, "ours", fmt.Sprint("the same ", round), 0, 10*round)
			find(t, link, "theirs", "their "+first, 10*round)
			find(t, link, "ours", wider, 10*round, 10*round+1)
			want = append(want, first, wider)
			if got := own.until(t, wider); !slices.Equal(got, want) {
				t.Error(got)
			}
			if got := foreign.until(t, "their "+first); len(got) != int(round)+1 {
				t.Error(got)
			}
		})
	}
}

func TestProgramsThatHaveBeenPassedOnLeaveTheirStream(t *testing.T) {
	link := connect(t, at(newFleet(t)))
	for edge := range uint32(3) {
		find(t, link, "", fmt.Sprint(edge), edge)
	}
	must(t, (&relay{Link: link, through: 2}).purge(t.Context()))
	stream, err := link.js.Stream(t.Context(), programStream)
	must(t, err)
	if state := stream.CachedInfo().State; state.Msgs != 1 || state.FirstSeq != 3 {
		t.Error(state)
	}
}

func TestTheServerPrunesAsAMachineDoes(t *testing.T) {
	access := at(newFleet(t))
	link := connect(t, access)
	mirror, _ := startMirror(t, access)
	find(t, link, "", "read(0)", 1)
	find(t, link, "", "read(1)", 2)
	find(t, link, "", "write(1)", 3)
	find(t, link, "", "write(2)", 4)
	find(t, link, "", "write(3)\nsync()\nsync()", 4, 5)
	find(t, link, "", "read(2)", 1, 2, 3, 6)
	// The first of a call stays, and so does what only a much longer program, or another call, subsumes.
	want := []string{"read(0)", "write(1)", "write(2)", "write(3)\nsync()\nsync()", "read(2)"}
	await(t, "read(1) to go", func() bool {
		texts, _ := mirror.Store().Texts()
		return slices.Equal(texts, want)
	})
	records, err := mirror.Store().Records("k")
	must(t, err)
	if edges := records[len(records)-1].Signals[0].Edges; !slices.Equal(edges, []uint32{6, 2}) {
		t.Error(edges)
	}
}

func TestTheNewsHasRoomForOverAThousandMachines(t *testing.T) {
	link := connect(t, at(newFleet(t)))
	for range 1010 {
		_, err := link.js.CreateConsumer(t.Context(), newsStream, jetstream.ConsumerConfig{MemoryStorage: true})
		must(t, err)
	}
}
