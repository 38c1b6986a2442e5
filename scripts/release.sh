#!/bin/bash
# Packs a static binary with the manual, man pages and completion, as an archive and as a .deb in bin/, and prints their paths.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
longtail=$stage/longtail
CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -buildvcs=true -trimpath -ldflags=-s -o "$longtail" ./cmd/longtail

# A commit that is not the release's own sorts by its date.
version=$("$longtail" --version | cut -d' ' -f3)
if [[ $(git describe --tags --exact-match --dirty 2>/dev/null) != "v$version" ]]; then
	version+=+git$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M --format=%cd.%h)
fi
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH

usr=$stage/deb/usr
mkdir -p "$usr"/{bin,share/{doc/longtail,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}}
cp "$longtail" "$usr/bin"
cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples "$usr/share/doc/longtail"
"$longtail" man-pages "$usr/share/man/man1"
gzip -9n "$usr"/share/man/man1/*
"$longtail" completion bash >"$usr/share/bash-completion/completions/longtail"
"$longtail" completion zsh >"$usr/share/zsh/vendor-completions/_longtail"
"$longtail" completion fish >"$usr/share/fish/vendor_completions.d/longtail.fish"

name=longtail-$version-linux-amd64
mkdir -p bin "$stage/$name/share" "$stage/deb/DEBIAN"
cp -r "$longtail" "$usr"/share/doc/longtail/* "$stage/$name"
cp -r "$usr"/share/{man,bash-completion,zsh,fish} "$stage/$name/share"
tar -C "$stage" --owner=0 --group=0 -czf "bin/$name.tar.gz" "$name"
echo "bin/$name.tar.gz"

cp LICENSE "$usr/share/doc/longtail/copyright"
cat >"$stage/deb/DEBIAN/control" <<EOF
Package: longtail
Version: $version
Architecture: amd64
Maintainer: The longtail authors
Section: devel
Priority: optional
Installed-Size: $(du -sk "$usr" | cut -f1)
Depends: binutils, gcc, libc6-dev, qemu-system-x86
Recommends: bc, bison, flex, git, libelf-dev, linux-source-6.12, lz4, make, perl, xz-utils
Suggests: busybox-static, clang, gdb, lld, llvm
Description: coverage-guided fuzzer for the Linux kernel
 longtail builds a kernel, fuzzes it in QEMU guests, and reduces each crash
 to a reproducer in C. It reads syzkaller's descriptions, corpora and configs.
EOF
dpkg-deb --root-owner-group -Zxz -z1 --build "$stage/deb" "bin/longtail_${version}_amd64.deb" >&2
echo "bin/longtail_${version}_amd64.deb"
