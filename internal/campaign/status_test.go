package campaign

import "testing"

func TestAHistoryStaysSmallAndEven(t *testing.T) {
	var history []Sample
	const week = 7 * 24 * 3600
	for seconds := 0.0; seconds <= week; seconds += 5 {
		history = record(history, Sample{Seconds: seconds})
	}
	if len(history) > maxSamples || history[0].Seconds != 0 || history[len(history)-1].Seconds != week {
		t.Fatalf("%d samples, from %v to %v", len(history), history[0], history[len(history)-1])
	}
	for i := 1; i < len(history); i++ {
		if gap := history[i].Seconds - history[i-1].Seconds; gap > week/100 {
			t.Errorf("a gap of %v s at %v", gap, history[i])
		}
	}
}
