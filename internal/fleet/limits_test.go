package fleet

import (
	"context"
	"errors"
	"strings"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/fuzz"
	"longtail/internal/testenv"
)

func TestAMessageIsCountedBeforeItIsDecoded(t *testing.T) {
	for name, c := range map[string]struct {
		start, element, end string
		into                any
	}{
		"a program": {`{"edges": [`, "0,", "0]}", new(program)},
		"a batch":   {`[{"edges": [`, "0,", "0]}]", new([]program)},
		"a machine": {`{"reproducing": [`, `"",`, `""]}`, new(campaign.Machine)},
		"a crash":   {`{"files": {`, `"":"",`, `"":""}}`, new(part)},
	} {
		t.Run(name, func(t *testing.T) {
			text := c.start + strings.Repeat(c.element, (maxUnpacked-100)/len(c.element)) + c.end
			packed := packer.EncodeAll([]byte(text), nil)
			testenv.AllocatesUnder(t, 24, func() {
				if err := decode(packed, c.into); err == nil || !strings.Contains(err.Error(), "over the limit") {
					t.Error(err)
				}
			})
		})
	}
}

func TestLargeProgramsAreHandedOverFewAtATime(t *testing.T) {
	link := connect(t, at(newFleet(t)))
	packed, err := encode([]program{{Text: strings.Repeat("a", maxUnpacked/2)}})
	must(t, err)
	const sent = 8
	for range sent {
		_, err := link.js.Publish(t.Context(), subjectOf("group"), packed)
		must(t, err)
	}
	into, _ := openWorkdir(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	received := 0
	err = link.receiveNews(ctx, into.Store(), "", func(found []fuzz.Shared, left uint64) error {
		received += len(found)
		if len(found) > 2 || int(left) != sent-received {
			t.Errorf("%d at once, and %d left after %d", len(found), left, received)
		}
		if received == sent {
			stop()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
