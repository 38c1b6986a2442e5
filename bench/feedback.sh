#!/bin/bash
# Carries on from copies of a workdir of the default kernel, with feedback on and off side by side, and prints the
# new blocks of each run and strategy. It needs two cores. The flags are those of fuzz, such as the workdir's --enable.
# Usage: bench/feedback.sh WORKDIR [DURATION [RUNS [FLAG...]]]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
workdir=$1 duration=${2:-20m} flags=("${@:4}")
"$longtail" kernel build >/dev/null
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

cp -r "$workdir" "$scratch/start"
before=$("$longtail" fuzz --accel tcg --vms 1 --max-execs 1 --workdir "$scratch/start" --log-level error --json "${flags[@]}" | jq .coverage)

fuzz() {
	local core=$1 feedback=$2 copy=$scratch/$2-$3
	cp -r "$scratch/start" "$copy"
	taskset -c "$core" "$longtail" fuzz --accel tcg --vms 1 --duration "$duration" --feedback "$feedback" \
		--repro-share 0 --race-share 0 --workdir "$copy" --log-level error --json "${flags[@]}" |
		jq -c --argjson before "$before" '{feedback, $before, new_blocks: (.coverage - $before), run_execs, strategies}'
}

for run in $(seq "${3:-3}"); do
	fuzz $((run % 2)) on "$run" &
	fuzz $((1 - run % 2)) off "$run"
	wait $!
done
