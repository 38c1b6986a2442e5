package intake

import (
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestASeedIsWeighedByWhatItParsesTo(t *testing.T) {
	target := testenv.Builtin(t).Target
	for text, fitAtOnce := range map[string]func(int) bool{
		"getpid()\nwrite(0x1, &AUTO='ab', AUTO)":             func(count int) bool { return count >= AtOnce },
		`write(0x1, &(0x7f0000000000)="01"/16000000, 0x100)`: func(count int) bool { return count == 4 },
	} {
		var releases []func()
		for len(releases) < AtOnce && seedsInHand.TryAcquire(16_000_000) {
			seedsInHand.Release(16_000_000)
			_, release, err := holdSeed(func() (*prog.Prog, error) { return target.Parse(text, prog.Lenient) })
			if err != nil {
				t.Fatal(err)
			}
			releases = append(releases, release)
		}
		for _, release := range releases {
			release()
		}
		if !fitAtOnce(len(releases)) {
			t.Errorf("%s: %d are held at once", text, len(releases))
		}
	}
}
