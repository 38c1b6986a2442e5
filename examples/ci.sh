#!/bin/bash
# A CI job that fuzzes a series: examples/ci.sh SERIES KEPT REPORTS [FLAGS OF FUZZ]
# SERIES is an mbox or a git range. KEPT is a directory that the CI keeps between jobs, and REPORTS one that it publishes.
# The exit status is that of 'longtail fuzz --patch'.
set -euo pipefail
series=$1 kept=$2 reports=$3
shift 3

workdir=$(mktemp -d)
trap 'rm -rf "$workdir"' EXIT
mkdir -p "$kept" "$reports"
start=()
[[ ! -e $kept/corpus.db ]] || start=(--corpus "$kept/corpus.db")

status=0
longtail fuzz --patch "$series" --workdir "$workdir" "${start[@]}" "$@" || status=$?

shopt -s nullglob
for report in "$workdir"/patch.* "$workdir"/crashes; do
	[[ ! -e $report ]] || cp -r "$report" "$reports"
done
# Only a series that has passed adds to what later jobs start from.
if ((status == 0)); then
	longtail corpus export --workdir "$workdir" "$workdir/new.db"
	mv "$workdir/new.db" "$kept/corpus.db"
fi
exit $status
