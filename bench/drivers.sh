#!/bin/bash
# Fuzzes drivers from outside the kernel's tree with one --module command each, and prints how far that got.
# Usage: bench/drivers.sh SECONDS 'DIRECTORY [FLAG...]'...
set -euo pipefail
longtail=$(dirname "$0")/../bin/longtail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for driver in "${@:2}"; do
	read -ra words <<<"$driver"
	"$longtail" fuzz --accel tcg --vms 1 --repro-share 0 --duration "$1s" --json --workdir "$(mktemp -dp "$scratch")" --module "${words[@]}" |
		jq -r --arg name "$(basename "${words[0]}")" '.crashes as $crashes | .driver |
			"\($name): \(.ioctls) ioctls of \(.calls) calls, \(.lines.reached) of \(.lines.total) lines, \($crashes) crashes"' || true
done
