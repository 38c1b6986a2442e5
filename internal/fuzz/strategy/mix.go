package strategy

import (
	"math/rand/v2"
	"slices"

	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
)

// Mix shares an area's turns among some strategies.
type Mix struct {
	// competing goes by the bandit's arms. The fixed ones have a Share.
	competing, fixed []member
	bandit           *schedule.Bandit
}

type member struct {
	Kind
	Strategy
	arm *schedule.Arm
}

// Each strategy keeps a part of this, since what pays changes as a run goes on.
const strategyFloor = 0.25

// NewMix starts a strategy of each kind. One of those with no Share must always have work.
func NewMix(env *Env, kinds []Kind) *Mix {
	m := &Mix{}
	for _, kind := range kinds {
		started := member{Kind: kind, Strategy: kind.New(env)}
		if kind.Share > 0 {
			m.fixed = append(m.fixed, started)
		} else {
			m.competing = append(m.competing, started)
		}
	}
	m.bandit = schedule.NewBandit(slices.Repeat([]int{1}, len(m.competing)), strategyFloor)
	for i := range m.competing {
		m.competing[i].arm = m.bandit.Arm(i)
	}
	return m
}

// Strategies returns their names.
func (m *Mix) Strategies() (names []string) {
	for _, each := range slices.Concat(m.competing, m.fixed) {
		names = append(names, each.Name)
	}
	return names
}

// Follow implements Follower.
func (m *Mix) Follow(area *schedule.Area, e *pool.Entry) {
	for _, members := range [][]member{m.competing, m.fixed} {
		for _, each := range members {
			if follower, ok := each.Strategy.(Follower); ok {
				follower.Follow(area, e)
			}
		}
	}
}

// Next implements Strategy. It never returns nil.
func (m *Mix) Next(rnd *rand.Rand, area *schedule.Area) *Trial {
	chosen := &m.competing[m.bandit.Choose(rnd)]
	if chosen.Firm {
		if trial := chosen.try(rnd, area); trial != nil {
			return trial
		}
	}
	for i := range m.fixed {
		if rnd.Float64() >= m.fixed[i].Share {
			continue
		}
		if trial := m.fixed[i].try(rnd, area); trial != nil {
			return trial
		}
	}
	for {
		if trial := chosen.try(rnd, area); trial != nil {
			return trial
		}
		// The bandit thinks well of an arm that has had no work, and would choose it again.
		chosen = &m.competing[rnd.IntN(len(m.competing))]
	}
}

func (m *member) try(rnd *rand.Rand, area *schedule.Area) *Trial {
	trial := m.Next(rnd, area)
	if trial != nil {
		trial.Strategy = m.Name
		trial.Turn = schedule.Turn{Area: area, Strategy: m.arm}
	}
	return trial
}
