#!/bin/bash
# Installs what building, fuzzing and testing need on Debian, and any packages named as arguments.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(bc bison ca-certificates flex gcc libc6-dev libelf-dev linux-source-6.12 lz4 make perl qemu-system-x86 xz-utils "$@")
command -v go >/dev/null || packages+=(golang-go)

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian, so nothing is installed. You need your system's versions of: ${packages[*]}" >&2
	exit 0
fi

missing=()
for package in "${packages[@]}"; do
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
	echo "Installing ${missing[*]}" >&2
	as_root=(env DEBIAN_FRONTEND=noninteractive)
	((EUID == 0)) || as_root=(sudo "${as_root[@]}")
	"${as_root[@]}" apt-get update -q >&2
	"${as_root[@]}" apt-get install -qy --no-install-recommends "${missing[@]}" >&2
fi

# From 1.21 on, Go fetches the version that go.mod names. An older one can still fetch it as a module.
minor=$(cd / && go env GOVERSION | cut -d. -f2)
if ((${minor%%[!0-9]*} < 21)); then
	toolchain="golang.org/toolchain@v0.0.1-go$(sed -n 's/^go //p' go.mod).linux-$(cd / && go env GOARCH)"
	echo "Fetching $toolchain into bin/go" >&2
	(cd / && go mod download "$toolchain")
	mkdir -p bin
	cp -rT --no-preserve=mode "$(cd / && go env GOMODCACHE)/$toolchain" bin/go
	chmod -R +x bin/go/bin bin/go/pkg/tool
	# A module cannot hold other modules' go.mod files, so the toolchain ships them renamed.
	find bin/go -name _go.mod -execdir cp _go.mod go.mod ';'
fi
