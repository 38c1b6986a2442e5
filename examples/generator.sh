#!/bin/bash
# An outside generator: asks a run which calls its corpus lacks, writes a program for each of the
# first few, and prints the verdicts. Usage: examples/generator.sh URL
set -euo pipefail
api=${1:?give the URL that longtail fuzz prints}

# Put your own generator here. This one leaves the arguments for longtail to fill in.
write_program() {
	echo "$1()"
}

curl -sSf "$api/syscalls?json=1" | jq -r '[.Calls[] | select(.Total == 0) | .Name][:5][]' | while read -r call; do
	jq -n --arg call "$call" --arg text "$(write_program "$call")" '{repair: true, seeds: [{name: $call, target: $call, text: $text}]}' |
		curl -sSf --json @- "$api/api/v1/seeds" | jq -c '.verdicts[] | {source, verdict, gain, calls}'
done
