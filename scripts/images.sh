#!/bin/bash
# Makes the images that mounts start from. Each is named after its call's variant.
# Where mkfs cannot copy files in, a guest with the wide kernel does. mkfs.hfsplus is in Debian's non-free hfsprogs.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh btrfs-progs cpio dosfstools e2fsprogs erofs-utils exfatprogs f2fs-tools fdisk genisoimage genromfs \
	gfs2-utils hfsutils jfsutils makefs nilfs-tools ntfs-3g ocfs2-tools reiserfsprogs squashfs-tools udftools xfsprogs
PATH=$PATH:/usr/sbin:/sbin
kernel=${KERNEL:-$(bin/longtail kernel build --profile wide)}
out=$PWD/descriptions/images
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
gcc -Wall -Wextra -Werror -static -o "$work/init" scripts/populate.c
cd "$work"
mkdir root images
./init root

# image NAME SIZE COMMAND... formats a new image with the command, in which IMAGE stands for its path.
image() {
	local path=images/$1 command=("${@:3}")
	truncate -s "$2" "$path"
	"${command[@]//IMAGE/$path}" >log 2>&1 </dev/null || { echo "$1:" && cat log && exit 1; }
}

# empty TYPE NAME SIZE COMMAND... is image for a command that copies no files.
disks=()
empty() {
	image "${@:2}"
	local number=$((${#disks[@]} / 4))
	disks+=(-drive "if=none,id=disk$number,format=raw,file=images/$2")
	disks+=(-device "virtio-blk-pci,drive=disk$number,serial=${1/,/,,},addr=$((4 + number / 8)).$((number % 8)),multifunction=on")
}

id=00000000-0000-4000-8000-000000000001
ext4=(env E2FSPROGS_FAKE_TIME=1 mke2fs -q -t ext4 -d root -N 64 -U "$id" -E "hash_seed=$id")
image ext4.journal 2M "${ext4[@]}" -b 1024 -O '^metadata_csum,quota,project,ea_inode' IMAGE
image ext4.inline 256K "${ext4[@]}" -b 1024 -O '^metadata_csum,^has_journal,inline_data,quota,large_dir' IMAGE
image ext4.indirect 256K "${ext4[@]}" -b 1024 -O '^metadata_csum,^has_journal,^extent,^64bit,^flex_bg' IMAGE
image ext4.clusters 1M "${ext4[@]}" -b 4096 -C 16384 -O '^metadata_csum,^has_journal,^resize_inode,bigalloc,meta_bg' IMAGE
image ext4.checksums 2M "${ext4[@]}" -b 1024 -O metadata_csum,fast_commit IMAGE
# mke2fs leaves the files that it copies out of the quotas. A status of 1 says that something has been mended.
for path in images/ext4.*; do e2fsck -fy "$path" >log 2>&1 || (($? == 1)); done

empty vfat vfat.12 128K mkfs.vfat --invariant -F 12 IMAGE
empty vfat vfat.16 4M mkfs.vfat --invariant -F 16 -s 1 IMAGE
empty vfat vfat.32 512K mkfs.vfat --invariant -F 32 -s 1 IMAGE
empty exfat exfat.small 512K mkfs.exfat -b 4K -c 512 IMAGE
empty exfat exfat.large 3M mkfs.exfat -b 4K -c 8K IMAGE
empty ntfs3 ntfs3.small 2M mkntfs -F -Q -c 1024 IMAGE
empty ntfs3 ntfs3.compressed 2M mkntfs -F -Q -c 4096 -C IMAGE
empty minix minix.1 128K mkfs.minix -1 IMAGE
empty minix minix.2 128K mkfs.minix -2 -n 14 IMAGE
empty minix minix.3 128K mkfs.minix -3 IMAGE
empty bfs bfs.small 128K mkfs.bfs -N 48 IMAGE
empty bfs bfs.full 256K mkfs.bfs -N 512 IMAGE

# With these variables, which are the test suite's, mkfs.xfs takes a small disk.
xfs=(env TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mkfs.xfs)
empty xfs xfs.4 16M "${xfs[@]}" -m crc=0 -b size=1024 IMAGE
empty xfs xfs.5 16M "${xfs[@]}" IMAGE
empty xfs xfs.rmap 16M "${xfs[@]}" -m rmapbt=1 -b size=2048 -n size=4096 IMAGE

btrfs=(mkfs.btrfs -M -m single -d single -r root)
image btrfs.plain 16M "${btrfs[@]}" IMAGE
image btrfs.old 16M "${btrfs[@]}" -O '^no-holes,^skinny-metadata,^extref' -R '^free-space-tree' IMAGE
image btrfs.quota 16M "${btrfs[@]}" -R quota IMAGE

empty f2fs f2fs.plain 52M mkfs.f2fs IMAGE
empty f2fs f2fs.extra 52M mkfs.f2fs -O extra_attr,flexible_inline_xattr,inode_crtime,project_quota,quota,sb_checksum IMAGE
empty jfs jfs.plain 16M mkfs.jfs -q -s 1 IMAGE
empty jfs jfs.os2 16M mkfs.jfs -q -s 1 -O IMAGE
empty reiserfs reiserfs.r5 4M mkreiserfs -q -ff -s 513 IMAGE
empty reiserfs reiserfs.tea 8M mkreiserfs -q -ff -s 1025 -h tea IMAGE
empty gfs2 gfs2.plain 16M mkfs.gfs2 -O -p lock_nolock -J 8 -c 1 IMAGE
empty gfs2 gfs2.old 20M mkfs.gfs2 -O -p lock_nolock -J 8 -c 1 -o format=1801 IMAGE
empty ocfs2 ocfs2.small 16M mkfs.ocfs2 -F -M local -b 512 -C 4K -J size=4M IMAGE
empty ocfs2 ocfs2.features 16M mkfs.ocfs2 -F -M local -b 2K -C 4K -J size=4M --fs-features=refcount,indexed-dirs,usrquota IMAGE
empty nilfs2 nilfs2.small 1M mkfs.nilfs2 -b 1024 -B 32 IMAGE
empty nilfs2 nilfs2.counted 2M mkfs.nilfs2 -b 4096 -B 16 -O block_count IMAGE
empty hfs hfs.floppy 800K hformat -l files IMAGE
empty hfs hfs.disk 4M hformat -l files IMAGE
empty hfsplus hfsplus.plain 1M mkfs.hfsplus IMAGE
empty hfsplus hfsplus.cased 1M mkfs.hfsplus -s -b 1024 -n e=1024,c=4096,a=4096 IMAGE
empty udf udf.disk 512K mkudffs -b 512 IMAGE
empty udf udf.old 1M mkudffs -b 2048 -r 1.02 --space=unalloctable --ad=short IMAGE
empty udf udf.sparing 8M mkudffs -m cdrw -r 1.50 IMAGE

image ufs.small 0 makefs -t ffs -s 512k -o version=1,bsize=4096,fsize=512 IMAGE root
image ufs.large 0 makefs -t ffs -s 1m -o version=1,bsize=8192,fsize=1024 IMAGE root
image iso9660.plain 0 genisoimage -no-pad -o IMAGE root
image iso9660.rock 0 genisoimage -no-pad -R -o IMAGE root
image iso9660.joliet 0 genisoimage -no-pad -J -o IMAGE root
# Mutants of compressed metadata fail in the decompressor.
squashfs=(mksquashfs root IMAGE -noappend -noI -noX -noId)
image squashfs.plain 0 "${squashfs[@]}" -noD -noF -b 4096
image squashfs.gzip 0 "${squashfs[@]}" -no-exports
image squashfs.lz4 0 "${squashfs[@]}" -comp lz4 -always-use-fragments -b 8192
image erofs.plain 0 mkfs.erofs -E nosbcrc IMAGE root
image erofs.lz4 0 mkfs.erofs -E nosbcrc,ztailpacking -z lz4 IMAGE root
image erofs.chunks 0 mkfs.erofs -E nosbcrc,force-inode-extended --chunksize=8192 IMAGE root
image cramfs.plain 0 mkfs.cramfs root IMAGE
image cramfs.padded 0 mkfs.cramfs -p root IMAGE
image romfs.plain 0 genromfs -d root -f IMAGE
image romfs.aligned 0 genromfs -d root -a 512 -f IMAGE

partition() { tr ';' '\n' <<<"$1" | sfdisk -q "$2"; }
image table.mbr 128K partition 'label: dos;label-id: 1;8,32,83;48,160,5;56,32,83;96,32,b' IMAGE
image table.gpt 128K partition "label: gpt;label-id: $id;first-lba: 34;40,32;80,32" IMAGE

echo init | cpio --quiet -o -H newc >initramfs
qemu-system-x86_64 -nodefaults -nic none -display none -no-reboot -serial file:console -accel tcg -m 1024 \
	-kernel "$kernel" -initrd initramfs -append 'console=ttyS0 loglevel=5 panic=-1 acpi=noirq' "${disks[@]}"
grep -q 'populate: all done' console || { cat console && exit 1; }

rm -f "$out"/*.zlib
for path in images/*; do
	perl -MCompress::Zlib -0777 -ne 'print compress($_, 9)' "$path" >"$out/${path#images/}.zlib"
done
