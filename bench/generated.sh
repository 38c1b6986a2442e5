#!/bin/bash
# Fuzzes the kernel with planted bugs with only the calls that "desc generate" makes from the driver's source, and prints
# when each bug was found. A run ends early once it has the first three. Usage: bench/generated.sh [RUNS [SECONDS [FLAG...]]]
set -euo pipefail
root=$(dirname "$0")/..
longtail=$root/bin/longtail
kernel=$("$longtail" kernel build --planted-bugs)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

"$longtail" desc generate "$root/internal/kernel/assets/planted.c" --out "$scratch/descriptions"
for run in $(seq "${1:-3}"); do
	workdir=$scratch/$run
	"$longtail" fuzz --accel tcg --kernel "$kernel" --descriptions "$scratch/descriptions" --duration "${2:-600}s" --workdir "$workdir" \
		--repro-share 0 --log-level error "${@:3}" >/dev/null &
	while sleep 5 && kill -0 $! 2>/dev/null; do
		if (($("$longtail" crash list --workdir "$workdir" | grep -cE ' in planted_(label|key|stop)') >= 3)); then
			kill -TERM $!
			break
		fi
	done
	wait $!
	echo "Run $run"
	"$longtail" crash list --workdir "$workdir"
done
