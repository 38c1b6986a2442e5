#!/bin/bash
# Makes the images that the built-in calls start from. Each is named after its call's variant.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dosfstools e2fsprogs fdisk
PATH=$PATH:/usr/sbin:/sbin
out=$PWD/descriptions/images
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# These are among the names that programs use.
mkdir -p "$out" root/file1
seq 400 >root/file0
echo small >root/file1/file0
ln -s file0 root/file2
find root -exec touch -h -d @1 {} +

# save NAME SIZE COMMAND... formats a new image with the command.
save() {
	rm -f image
	truncate -s "$2" image
	"${@:3}" image >/dev/null
	perl -MCompress::Zlib -0777 -ne 'print compress($_, 9)' image >"$out/$1.zlib"
}

# With checksums, nearly every changed image would be refused at once.
id=00000000-0000-4000-8000-000000000001
ext4=(env E2FSPROGS_FAKE_TIME=1 mke2fs -q -t ext4 -d root -N 64 -U "$id" -E "hash_seed=$id" -O '^metadata_csum')
save ext4.journal 2M "${ext4[@]}" -b 1024 -O quota,project,ea_inode
save ext4.inline 256K "${ext4[@]}" -b 1024 -O '^has_journal,inline_data,quota,large_dir'
save ext4.indirect 256K "${ext4[@]}" -b 1024 -O '^has_journal,^extent,^64bit,^flex_bg'
save ext4.clusters 1M "${ext4[@]}" -b 4096 -C 16384 -O '^has_journal,^resize_inode,bigalloc,meta_bg'
save vfat.12 128K mkfs.vfat --invariant -F 12
save vfat.32 512K mkfs.vfat --invariant -F 32 -s 1
save minix.1 128K mkfs.minix -1
save minix.3 128K mkfs.minix -3

partition() { tr ';' '\n' <<<"$1" | sfdisk -q "$2"; }
save table.mbr 128K partition 'label: dos;label-id: 1;8,32,83;48,160,5;56,32,83;96,32,b'
save table.gpt 128K partition "label: gpt;label-id: $id;first-lba: 34;40,32;80,32"
