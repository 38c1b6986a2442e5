#!/bin/bash
# Times "fuzz --patch" on two changes to the default kernel's extended attributes: one that lets a read pass its buffer's end
# by a byte, and one that does no harm. Then times "fuzz --module" on the example driver. Usage: bench/patch.sh [FLAG...]
set -euo pipefail
root=$(dirname "$0")/..
longtail=$root/bin/longtail
source=$("$longtail" kernel build --json | jq -r .source)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

measure() {
	local name=$1 status=0
	SECONDS=0
	"$longtail" fuzz --accel tcg --workdir "$scratch/$name" --max-crashes 1 "${@:2}" || status=$?
	echo "$name: exit status $status after $SECONDS s"
}

change() {
	sed "$2" "$source/fs/xattr.c" | diff -u --label a/fs/xattr.c --label b/fs/xattr.c "$source/fs/xattr.c" - >"$scratch/$1.diff" || (($? == 1))
	measure "$1" --patch "$scratch/$1.diff" "${@:3}"
}

change buggy 's/size < xattr->size)/size + 1 < xattr->size)/' "$@"
change harmless 's/size < xattr->size)/xattr->size > size)/' --duration 1m "$@"
measure driver --module "$root/examples/notepad" "$@"
