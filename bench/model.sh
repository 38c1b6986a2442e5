#!/bin/bash
# Asks a model for the same calls with and without retrieval and the grammar, and prints how its
# answers fared. WORKDIR holds the corpus to retrieve from. Usage: bench/model.sh URL WORKDIR [CALLS]
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp "$2"/longtail.db* "$scratch"

# A call for which the corpus has no example would get the same prompt with retrieval as without.
chosen=()
for call in $("$longtail" calls --rare --json "$scratch" | jq -r '.[] | select(.succeeded == 0).name'); do
	((${#chosen[@]} < ${3:-10})) || break
	if (($("$longtail" corpus search --workdir "$scratch" --json "$call" | jq '.programs | length') > 0)); then
		chosen+=("$call")
	fi
done
calls=$(IFS=, && echo "${chosen[*]}")
echo "$calls"

for grammar in true false; do
	for examples in 3 0; do
		rm -f "$scratch/llm.jsonl"
		"$longtail" seed generate --accel tcg --workdir "$scratch" --calls "$calls" --log-level error \
			--llm-url "$1" --llm-timeout 10m --llm-grammar="$grammar" --llm-examples "$examples" >/dev/null
		jq -sc --argjson grammar "$grammar" --argjson examples "$examples" '
			def count(f): map(select(f)) | length;
			map(select(.outcome)) | {$grammar, $examples, answers: length,
				valid_as_written: count(.outcome.valid_as_written), valid_after_repair: count(.outcome.text != ""),
				succeeded: count(.call as $call | any(.outcome.verdict.calls[]?; .name == $call and .result == "ok")),
				tokens: map(.tokens) | add}' "$scratch/llm.jsonl"
	done
done
