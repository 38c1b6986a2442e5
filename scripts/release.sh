#!/bin/bash
# Packs a static binary with the manual and the examples as bin/longtail-VERSION-linux-amd64.tar.gz, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."

name=longtail-$(git describe --tags --always --dirty)-linux-amd64
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -buildvcs=true -trimpath -ldflags=-s -o "$stage/$name/longtail" ./cmd/longtail
cp -r README.md CONTRIBUTING.md LICENSE docs examples "$stage/$name"
mkdir -p bin
tar -C "$stage" --owner=0 --group=0 -czf "bin/$name.tar.gz" "$name"
echo "bin/$name.tar.gz"
