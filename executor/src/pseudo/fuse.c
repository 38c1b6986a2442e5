#include <errno.h>
#include <linux/fuse.h>

#include "pseudo.h"

// The order of the pointers to replies. Any of them may be null.
enum {
	REPLY_INIT, REPLY_LSEEK, REPLY_BMAP, REPLY_POLL, REPLY_XATTR, REPLY_LOCK, REPLY_STATFS, REPLY_WRITE, REPLY_READ, REPLY_OPEN,
	REPLY_ATTR, REPLY_ENTRY, REPLY_DIRENT, REPLY_DIRENTPLUS, REPLY_CREATE, REPLY_IOCTL, REPLY_STATX,
	// These have no pointer: the first is the header of REPLY_INIT alone.
	REPLY_EMPTY, REPLY_NONE,
};

// Newer than the headers of some distributions.
enum { OPCODE_STATX = 52 };

static int reply_for(uint32_t opcode)
{
	switch (opcode) {
	case FUSE_FORGET: case FUSE_BATCH_FORGET: case FUSE_INTERRUPT: return REPLY_NONE;
	case FUSE_LOOKUP: case FUSE_MKDIR: case FUSE_MKNOD: case FUSE_LINK: case FUSE_SYMLINK: return REPLY_ENTRY;
	case FUSE_GETATTR: case FUSE_SETATTR: return REPLY_ATTR;
	case FUSE_GETXATTR: case FUSE_LISTXATTR: return REPLY_XATTR;
	case FUSE_OPEN: case FUSE_OPENDIR: return REPLY_OPEN;
	case FUSE_READ: case FUSE_READLINK: return REPLY_READ;
	case FUSE_WRITE: case FUSE_COPY_FILE_RANGE: return REPLY_WRITE;
	case FUSE_BMAP: return REPLY_BMAP;
	case FUSE_CREATE: return REPLY_CREATE;
	case FUSE_GETLK: return REPLY_LOCK;
	case FUSE_INIT: return REPLY_INIT;
	case FUSE_IOCTL: return REPLY_IOCTL;
	case FUSE_LSEEK: return REPLY_LSEEK;
	case FUSE_POLL: return REPLY_POLL;
	case FUSE_READDIR: return REPLY_DIRENT;
	case FUSE_READDIRPLUS: return REPLY_DIRENTPLUS;
	case FUSE_STATFS: return REPLY_STATFS;
	case OPCODE_STATX: return REPLY_STATX;
	}
	return REPLY_EMPTY;
}

// syz_fuse_handle_req(device, buffer, size, replies) reads one request, and gives the reply of its kind.
long syz_fuse_handle_req(const uint64_t *args)
{
	long size = RAW(SYS_read, args[0], args[1], args[2]);
	if (size < (long)sizeof(struct fuse_in_header))
		return size < 0 ? size : -EPROTO;
	const struct fuse_in_header *request = POINTER(args[1]);
	int kind = reply_for(request->opcode);
	if (kind == REPLY_NONE)
		return 0;
	struct fuse_out_header **replies = POINTER(args[3]), *reply = replies[kind == REPLY_EMPTY ? REPLY_INIT : kind];
	if (!reply)
		return -ENOMSG;
	reply->unique = request->unique;
	if (kind == REPLY_EMPTY)
		reply->len = sizeof(*reply);
	size = RAW(SYS_write, args[0], (uintptr_t)reply, reply->len);
	return size < 0 ? size : 0;
}
