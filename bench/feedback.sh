#!/bin/bash
# Fuzzes the default kernel with one guest, with feedback on and off at the same time, and prints
# both summaries as JSON. It needs two cores. Usage: bench/feedback.sh [DURATION]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
"$longtail" kernel build >/dev/null
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for feedback in on off; do
	"$longtail" fuzz --accel tcg --vms 1 --duration "${1:-10m}" --feedback "$feedback" \
		--workdir "$scratch/$feedback" --log-level warn --json >"$scratch/$feedback.json" &
done
wait -n && wait -n
cat "$scratch/on.json" "$scratch/off.json"
