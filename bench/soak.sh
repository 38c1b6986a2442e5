#!/bin/bash
# Fuzzes the default kernel as a fleet's one machine, on one core, and writes a line of JSON each minute to DIR/samples.jsonl.
# It then prints them by quarters of an hour. Usage: bench/soak.sh [MINUTES [DIR]]
set -euo pipefail
longtail=${LONGTAIL:-$(dirname "$0")/../bin/longtail}
minutes=${1:-90} out=${2:-bin/soak}
mkdir "$out"
kernel=$("$longtail" kernel build)
trap 'kill -INT $(jobs -p); wait' EXIT

taskset -c 0 "$longtail" fleet serve --listen 127.0.0.1:0 --workdir "$out/server" --json >"$out/server.json" 2>"$out/server.log" &
server=$!
until [[ -s $out/server.json ]]; do kill -0 $server && sleep 1; done
GODEBUG=gctrace=1 taskset -c 0 "$longtail" fleet join "$(jq -r .address "$out/server.json")" --accel tcg --vms 1 --kernel "$kernel" \
	--workdir "$out/machine" --json >"$out/machine.json" 2>"$out/machine.log" &
machine=$!
until grep -qs ' fuzzing ' "$out/machine.log"; do kill -0 $machine && sleep 1; done
url=$(grep -om1 'http://[0-9.:]*' "$out/machine.log")

# Anonymous memory leaves out the guest's RAM, which longtail maps.
resident() { awk '/^RssAnon/ { print int($2 / 1024) }' "/proc/$1/status"; }
descriptors() { find "/proc/$1/fd" -mindepth 1 | wc -l; }

for ((minute = 0; minute <= minutes; minute++)); do
	((minute == 0)) || sleep 60
	live=$(grep -o '[0-9]* MB, [0-9]* MB goal' "$out/machine.log" | tail -1 | cut -d' ' -f1)
	curl -fs --retry 5 "$url/api/v1/summary" | jq -c "{minute: $minute, run_seconds, execs, run_calls, coverage, corpus, corpus_pruned, restarts, repro_seconds, guest_time,
		live_mib: $live, resident_mib: $(resident $machine), descriptors: $(descriptors $machine), workdir_mib: $(du -sm "$out/machine" | cut -f1),
		server_resident_mib: $(resident $server), server_descriptors: $(descriptors $server)}" >>"$out/samples.jsonl"
done

# Speeds are medians of the minutes, less those in which the one guest did nothing but reproduce a crash.
jq -sc 'def median: sort | .[length / 2 | floor];
	[range(1; length) as $i | .[$i] + {programs: (.[$i].execs - .[$i - 1].execs), calls: (.[$i].run_calls - .[$i - 1].run_calls), span: (.[$i].run_seconds - .[$i - 1].run_seconds)}]
	| group_by((.minute - 1) / 15 | floor)[] | map(select(.programs > 0)) as $fuzzed | last | del(.run_seconds, .run_calls, .guest_time, .programs, .calls, .span)
	+ {minutes_fuzzed: ($fuzzed | length), execs_per_second: ($fuzzed | map(.programs / .span) | median),
		calls_per_second: ($fuzzed | map(.calls / .span) | median), calls_per_program: ($fuzzed | map(.calls / .programs) | median)}' "$out/samples.jsonl"
