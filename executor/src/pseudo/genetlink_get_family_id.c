#include <errno.h>
#include <linux/genetlink.h>
#include <string.h>
#include <sys/socket.h>

#include "pseudo.h"

static long ask_for_family(long fd, const char *name)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr command;
		struct nlattr attribute;
		char name[GENL_NAMSIZ];
	} request = {
	    .header = {.nlmsg_len = sizeof(request), .nlmsg_type = GENL_ID_CTRL, .nlmsg_flags = NLM_F_REQUEST},
	    .command = {.cmd = CTRL_CMD_GETFAMILY},
	    .attribute = {NLA_HDRLEN + GENL_NAMSIZ, CTRL_ATTR_FAMILY_NAME},
	};
	strncpy(request.name, name, GENL_NAMSIZ - 1);
	// The ID comes early in the answer, and the kernel drops what does not fit.
	_Alignas(struct nlmsghdr) uint8_t reply[128];
	long size = RAW(SYS_sendto, fd, (uintptr_t)&request, sizeof(request));
	if (size < 0 || (size = RAW(SYS_recvfrom, fd, (uintptr_t)reply, sizeof(reply), MSG_DONTWAIT)) < 0)
		return size;
	const struct nlattr *attribute;
	for (long at = NLMSG_HDRLEN + GENL_HDRLEN; at + 2 * NLA_HDRLEN <= size; at += NLA_ALIGN(attribute->nla_len)) {
		attribute = (const void *)(reply + at);
		if (((const struct nlmsghdr *)reply)->nlmsg_type != GENL_ID_CTRL || attribute->nla_len < NLA_HDRLEN)
			break;
		if (attribute->nla_type == CTRL_ATTR_FAMILY_ID)
			return *(const uint16_t *)(attribute + 1);
	}
	return -ENOENT;
}

// syz_genetlink_get_family_id(name, socket) asks on a socket of its own if it is given none.
long syz_genetlink_get_family_id(const uint64_t *args)
{
	if ((int)args[1] >= 0)
		return ask_for_family((int)args[1], POINTER(args[0]));
	long fd = RAW(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC), id = ask_for_family(fd, POINTER(args[0]));
	RAW(SYS_close, fd);
	return id;
}
