#!/bin/bash
# Fuzzes the kernel with planted bugs from an empty corpus, and prints when each bug was found.
# A run ends early once it has the first four. Usage: bench/planted.sh [RUNS [SECONDS]]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
kernel=$("$longtail" kernel build --planted-bugs)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for run in $(seq "${1:-3}"); do
	workdir=$scratch/$run
	"$longtail" fuzz --accel tcg --kernel "$kernel" --duration "${2:-600}s" --workdir "$workdir" --log-level error >/dev/null &
	while sleep 5 && kill -0 $! 2>/dev/null; do
		if (($("$longtail" crash list --workdir "$workdir" | grep -cE 'planted_(label|key|stop|peek)$') == 4)); then
			kill -TERM $!
			break
		fi
	done
	wait $!
	echo "Run $run"
	"$longtail" crash list --workdir "$workdir"
done
