#!/bin/bash
# Fuzzes the kernel with planted bugs from an empty corpus, prints when each bug was found, and then times
# its reproduction. A run ends early once it has all six. Usage: bench/planted.sh [RUNS [SECONDS [FLAG...]]]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
kernel=$("$longtail" kernel build --planted-bugs)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for run in $(seq "${1:-3}"); do
	workdir=$scratch/$run
	"$longtail" fuzz --accel tcg --kernel "$kernel" --duration "${2:-600}s" --workdir "$workdir" --repro-share 0 --log-level error "${@:3}" >/dev/null &
	while sleep 5 && kill -0 $! 2>/dev/null; do
		if (($("$longtail" crash list --workdir "$workdir" | grep -c ' in planted_') == 6)); then
			kill -TERM $!
			break
		fi
	done
	wait $!
	echo "Run $run"
	"$longtail" crash list --workdir "$workdir"
	for id in $("$longtail" crash list --workdir "$workdir" --json | jq -r '.[].id'); do
		{ "$longtail" repro "$id" --accel tcg --workdir "$workdir" --log-level error --json || true; } |
			jq -c '{title, seconds, trials, crashed, runs, c: (.c != ""), calls}'
	done
done
