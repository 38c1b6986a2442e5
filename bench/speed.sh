#!/bin/bash
# Fuzzes one kernel with another build of longtail and with this one, side by side, and prints each run's speed
# and where its guest's time went. It needs two cores. Usage: bench/speed.sh OTHER_LONGTAIL IMAGE [DURATION]
set -euo pipefail
declare -A builds=([other]=$1 [this]=$(dirname "$0")/../bin/longtail)
kernel=$2 duration=${3:-2m}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

fuzz() {
	local core=$1 build=$2 run=$3
	taskset -c "$core" "${builds[$build]}" fuzz --accel tcg --vms 1 --kernel "$kernel" --duration "$duration" \
		--repro-share 0 --workdir "$scratch/$build-$run" --log-level error --json |
		jq -c --arg build "$build" '{$build, execs, execs_per_second, coverage, crashes, guest_time}'
}

for run in 1 2 3; do
	fuzz $((run % 2)) other "$run" &
	fuzz $((1 - run % 2)) this "$run"
	wait $!
done
