#!/bin/bash
# Fuzzes the wide kernel with the built-in descriptions and with syzkaller's, side by side on two cores.
# syzkaller's get its test programs as seeds, since its images are only there. Finished runs are kept in DIR.
# Usage: SYZKALLER_DIR=... bench/surface.sh [DURATION [DIR]]
set -euo pipefail
[[ -n ${SYZKALLER_DIR:-} ]] || { echo "skipped: set SYZKALLER_DIR to a checkout of syzkaller" && exit; }
longtail=${LONGTAIL:-$(dirname "$0")/../bin/longtail}
duration=${1:-30m} out=${2:-bin/surface}
mkdir -p "$out"
kernel=$("$longtail" kernel build --profile wide)

fuzz() {
	local core=$1 descriptions=$2 workdir=$out/$3
	[[ -s $workdir.json ]] && return
	rm -rf "$workdir"
	[[ $descriptions == builtin ]] || "$longtail" corpus import "$descriptions/sys/linux/test" --workdir "$workdir" >/dev/null
	taskset -c "$core" "$longtail" fuzz --accel tcg --vms 1 --kernel "$kernel" --descriptions "$descriptions" --duration "$duration" \
		--repro-share 0 --workdir "$workdir" --json >"$workdir.json" 2>"$workdir.log"
}

fuzz 0 builtin builtin &
fuzz 1 "$SYZKALLER_DIR" syzkaller
wait $!

for run in builtin syzkaller; do
	jq -c --arg run "$run" '{$run, coverage, corpus, execs, calls_enabled, calls_succeeded, crashes, restarts}' "$out/$run.json"
done
echo "Built-in calls that never succeeded:"
"$longtail" calls --json "$out/builtin" | jq -r '.[] | select(.state != "disabled" and .succeeded == 0) | "\(.name)\t\(.reason)"'
