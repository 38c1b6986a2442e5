#!/bin/bash
# Asks a model for the calls that the planner has given up on in WORKDIR, and prints how its answers fared.
# The flags are those of seed generate, such as --llm-examples 0. Usage: bench/model.sh URL WORKDIR [CALLS [FLAG...]]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp "$2"/longtail.db* "$scratch"

# They are spread over the list, since neighbours are variants of one call.
calls=$("$longtail" calls --json "$scratch" | jq -r --argjson wanted "${3:-30}" '
	map(select(.stuck).name) | [range($wanted) as $i | .[$i * length / $wanted | floor]] | unique | join(",")')
echo "$calls"

"$longtail" seed generate --accel tcg --workdir "$scratch" --calls "$calls" --log-level error \
	--llm-url "$1" --llm-timeout 10m "${@:4}" >/dev/null
jq -sc '
	def count(f): map(select(f)) | length;
	def works: .call as $call | any(.outcome.verdict.calls[]?; .name == $call and .result == "ok");
	map(select(.outcome)) | {calls: map(.call) | unique | length, answers: length,
		valid_as_written: count(.outcome.valid_as_written), valid_after_repair: count(.outcome.text != ""),
		succeeded: map(select(works).call) | unique, tokens: map(.tokens) | add}' "$scratch/llm.jsonl"
