package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
)

// Only a new device reaches another driver, and there are hundreds.
const usbShare = 0.6

// newUSB connects new devices.
func newUSB(env *Env) Strategy {
	return Func(func(rnd *rand.Rand, area *schedule.Area) *Trial {
		if len(area.Connects) == 0 {
			return nil
		}
		// The plain call sorts first, and stands for all vendors' drivers.
		connect := area.Connects[0]
		if rnd.IntN(2) == 0 {
			connect = area.Connects[rnd.IntN(len(area.Connects))]
		}
		return &Trial{Prog: env.Generator.Plug(rnd, connect)}
	})
}
