package schedule

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestBanditSharesTimeByYield(t *testing.T) {
	b, rnd := NewBandit([]int{1, 1, 1}, 0.3), rand.New(rand.NewPCG(1, 0))
	costs, spent := []time.Duration{time.Millisecond, 20 * time.Millisecond, time.Millisecond}, make([]float64, 3)
	for range 50000 {
		choice := b.Choose(rnd)
		b.Arm(choice).Charge(costs[choice])
		spent[choice] += costs[choice].Seconds()
		if choice == 2 && rnd.IntN(10) == 0 {
			b.Arm(choice).Reward(1, 0)
		}
	}
	if spent[2] < 5*spent[0] || spent[1] > 1.5*spent[0] || spent[0] > 1.5*spent[1] {
		t.Errorf("seconds spent: %v", spent)
	}
}
