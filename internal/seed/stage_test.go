package seed

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"longtail/internal/exec"
	"longtail/internal/fuzz/strategy"
)

func TestThePlannersShareFollowsItsSuccess(t *testing.T) {
	target := toyTarget(t)
	env, err := strategy.NewEnv(target, target.Syscalls, nil, exec.Features{Coverage: true})
	if err != nil {
		t.Fatal(err)
	}
	stage, rnd := NewStage(env, target.Syscalls), rand.New(rand.NewPCG(1, 0))
	// planned counts its programs among so many, with no goal ever solved or given up.
	planned := func(programs int, errno syscall.Errno) (count int) {
		for range programs {
			trial := stage.Next(rnd)
			if trial == nil {
				env.Clock.Add(time.Millisecond)
				continue
			}
			count++
			result := &exec.Result{Elapsed: time.Millisecond}
			for range trial.Prog.Calls {
				result.Calls = append(result.Calls,
					exec.CallResult{Started: true, Finished: true, Errno: int(errno)})
			}
			trial.Turn.Charge(result.Elapsed)
			trial.Observe(result, nil)
			stage.revive(func(*goal) bool { return true })
		}
		return count
	}
	if count := planned(100, 0); count != 50 {
		t.Error(count, "of 100 programs, while each succeeds")
	}
	planned(1000, syscall.EINVAL)
	if count := planned(1000, syscall.EINVAL); count < 49 || count > 51 {
		t.Error(count, "of 1,000 programs, once none does")
	}
}
