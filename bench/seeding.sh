#!/bin/bash
# Chooses the rare calls from three runs without seeding, and counts how many of them succeed in new
# runs with seeding on and off, side by side. It needs two cores, and keeps finished runs in DIR.
# Usage: SYZKALLER_DIR=... bench/seeding.sh [DURATION [DIR]]
set -euo pipefail
[[ -n ${SYZKALLER_DIR:-} ]] || { echo "skipped: set SYZKALLER_DIR to a checkout of syzkaller" && exit; }
longtail=$(dirname "$0")/../bin/longtail
duration=${1:-3m} out=${2:-bin/seeding}
mkdir -p "$out"
"$longtail" kernel build >/dev/null

fuzz() {
	local core=$1 seeding=$2 workdir=$out/$3
	[[ -s $workdir.json ]] && return
	rm -rf "$workdir"
	taskset -c "$core" "$longtail" fuzz --accel tcg --vms 1 --descriptions "$SYZKALLER_DIR" --duration "$duration" \
		--seeding "$seeding" --workdir "$workdir" --log-level error --json >"$workdir.json"
}

for run in 1 2 3; do
	fuzz 0 off "first-$run"
done
"$longtail" calls --rare --json "$out"/first-[123] >"$out/rare.json"

for run in 1 2 3; do
	fuzz $((run % 2)) plan "plan-$run" &
	fuzz $((1 - run % 2)) off "off-$run"
	wait $!
done

for run in {off,plan}-{1,2,3}; do
	"$longtail" calls --json "$out/$run" | jq -c --arg run "$run" --slurpfile rare "$out/rare.json" --slurpfile summary "$out/$run.json" '
		def among($set): map(select($set[.name])) | {calls: ($set | length), succeeded: map(select(.succeeded > 0)) | length, covered: map(select(.programs > 0)) | length};
		{$run, rare: among($rare[0] | INDEX(.name)), failing: among($rare[0] | map(select(.succeeded == 0)) | INDEX(.name))}
		+ ($summary[0] | {calls_succeeded, calls_covered, coverage, execs})'
done
