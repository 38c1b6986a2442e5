#!/bin/bash
# Drops many seeds into a running fuzzer at once, and prints the time until all have verdicts, and the
# run's summary. Usage: bench/flood.sh [SEEDS]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
"$longtail" kernel build >/dev/null
count=${1:-20000} scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

mkdir "$scratch/seeds"
for ((i = 0; i < count; i++)); do
	printf 'r0 = eventfd2(%d, EFD_NONBLOCK)\nread(r0, &AUTO=""/%d, AUTO)\n' "$i" $((i % 16)) >"$scratch/seeds/$i"
done
"$longtail" fuzz --accel tcg --vms 1 --workdir "$scratch" --http off --log-level warn --json >"$scratch/summary" &
until [[ -d $scratch/generated_seeds ]]; do
	sleep 1 && kill -0 $!
done
mv -T "$scratch/seeds" "$scratch/generated_seeds"
SECONDS=0
until (($("$longtail" seed list --workdir "$scratch" --json | jq length) == count)); do
	sleep 10 && kill -0 $!
done
echo "$count verdicts in $SECONDS s"
kill -TERM $! && wait $!
jq -c '{seeds, execs, coverage, host_memory_mib}' "$scratch/summary"
