#!/bin/bash
# Fuzzes the wide kernel for 15 minutes with no focus, and then times how soon a run that is focused on a function, and starts
# from nothing, has as many of its lines. Each run has one guest on one core. The unfocused run is kept in DIR.
# Usage: bench/focus.sh [RUNS [DIR [FUNCTION...]]]
set -euo pipefail
longtail=${LONGTAIL:-$(dirname "$0")/../bin/longtail}
runs=${1:-3} out=${2:-bin/focus} functions=("${@:3}")
((${#functions[@]})) || functions=(unix_stream_read_generic semctl_main shmem_fallocate)
mkdir -p "$out"
fuzz=("$longtail" fuzz --accel tcg --vms 1 --kernel "$("$longtail" kernel build --profile wide)" --repro-share 0)

[[ -d $out/unfocused ]] || taskset -c 0 "${fuzz[@]}" --duration 15m --workdir "$out/unfocused" >&2

focus() {
	local core=$1 function=$2 workdir=$out/$2-$3 wanted url state=null
	wanted=$("$longtail" cover "$function" --workdir "$out/unfocused" --json | jq .lines.reached)
	rm -rf "$workdir"
	taskset -c "$core" "${fuzz[@]}" --duration "${LIMIT:-5m}" --focus "$function" --workdir "$workdir" >/dev/null 2>"$workdir.log" &
	while sleep 1 && kill -0 $! 2>/dev/null; do
		url=$(grep -om1 'http://[0-9.:]*' "$workdir.log") || continue
		now=$(curl -sf "$url/api/v1/summary") || continue
		state=$(jq -c '{seconds: .run_seconds, lines: .focus[0].lines}' <<<"$now")
		(($(jq .lines.reached <<<"$state") < wanted)) || kill -TERM $! 2>/dev/null || true
	done
	wait $!
	jq -c --arg function "$function" --argjson unfocused "$wanted" '{$function, $unfocused} + .' <<<"$state"
}

for core in 0 1; do
	for ((i = core; i < runs * ${#functions[@]}; i += 2)); do
		focus "$core" "${functions[i % ${#functions[@]}]}" "$i"
	done &
done
wait
