// The few rtnetlink requests that set a network up. A kernel may lack any part, so failures are ignored.
#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

#include "executor.h"

struct link_message {
	struct nlmsghdr header;
	uint8_t room[256];
};

static void *message_add(struct link_message *message, const void *data, size_t size)
{
	void *end = (uint8_t *)message + message->header.nlmsg_len;
	message->header.nlmsg_len += NLMSG_ALIGN(size);
	return memcpy(end, data, size);
}

static struct rtattr *message_put(struct link_message *message, int type, const void *data, size_t size)
{
	struct rtattr *attribute = message_add(message, &(struct rtattr){RTA_LENGTH(size), type}, sizeof(*attribute));
	message_add(message, data, size);
	return attribute;
}

// message_nest stretches an attribute over all that has been added since.
static void message_nest(struct link_message *message, struct rtattr *attribute)
{
	attribute->rta_len = (uint8_t *)message + message->header.nlmsg_len - (uint8_t *)attribute;
}

static void message_begin(struct link_message *message, int type, const void *fixed, size_t size)
{
	*message = (struct link_message){.header = {.nlmsg_len = NLMSG_HDRLEN, .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE}};
	message_add(message, fixed, size);
}

static void message_send(const struct link_message *message)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	send(fd, message, message->header.nlmsg_len, 0);
	close(fd);
}

// create_link makes a device, which is down.
void create_link(const struct link_plan *plan)
{
	struct link_message message;
	message_begin(&message, RTM_NEWLINK, &(struct ifinfomsg){0}, sizeof(struct ifinfomsg));
	message_put(&message, IFLA_IFNAME, plan->name, strlen(plan->name));
	if (plan->tie)
		message_put(&message, plan->tie, &(uint32_t){if_nametoindex(plan->other)}, sizeof(uint32_t));
	struct rtattr *info = message_put(&message, IFLA_LINKINFO, "", 0);
	message_put(&message, IFLA_INFO_KIND, plan->kind, strlen(plan->kind));
	struct rtattr *data = message_put(&message, IFLA_INFO_DATA, "", 0);
	if (plan->id_attribute)
		message_put(&message, plan->id_attribute, &(uint32_t){1}, plan->id_size);
	if (plan->peer) {
		struct rtattr *peer = message_put(&message, VETH_INFO_PEER, &(struct ifinfomsg){0}, sizeof(struct ifinfomsg));
		message_put(&message, IFLA_IFNAME, plan->peer, strlen(plan->peer));
		message_nest(&message, peer);
	}
	// Some kinds take an empty attribute for a wrong one.
	if (plan->id_attribute || plan->peer)
		message_nest(&message, data);
	else
		message.header.nlmsg_len -= sizeof(*data);
	message_nest(&message, info);
	message_send(&message);
}

// raise_link brings a device up with some more flags and, unless it is NULL, an Ethernet address.
void raise_link(const char *name, unsigned flags, const char *mac)
{
	struct link_message message;
	struct ifinfomsg change = {.ifi_flags = IFF_UP | flags, .ifi_change = IFF_UP | flags};
	message_begin(&message, RTM_SETLINK, &change, sizeof(change));
	message_put(&message, IFLA_IFNAME, name, strlen(name));
	if (mac)
		message_put(&message, IFLA_ADDRESS, mac, 6);
	message_send(&message);
}

static int family_of(const char *address)
{
	return strchr(address, ':') ? AF_INET6 : AF_INET;
}

static void message_put_ip(struct link_message *message, int type, const char *address)
{
	uint8_t bytes[16];
	inet_pton(family_of(address), address, bytes);
	message_put(message, type, bytes, family_of(address) == AF_INET ? 4 : 16);
}

void add_address(const char *name, const char *address, int prefix)
{
	struct link_message message;
	struct ifaddrmsg fixed = {.ifa_family = family_of(address), .ifa_prefixlen = prefix, .ifa_index = if_nametoindex(name)};
	message_begin(&message, RTM_NEWADDR, &fixed, sizeof(fixed));
	message_put_ip(&message, IFA_LOCAL, address);
	message_send(&message);
}

void add_neighbour(const char *name, const char *address, const char *mac)
{
	struct link_message message;
	struct ndmsg fixed = {.ndm_family = family_of(address), .ndm_ifindex = if_nametoindex(name), .ndm_state = NUD_PERMANENT};
	message_begin(&message, RTM_NEWNEIGH, &fixed, sizeof(fixed));
	message_put_ip(&message, NDA_DST, address);
	message_put(&message, NDA_LLADDR, mac, 6);
	message_send(&message);
}

void add_default_route(const char *name)
{
	struct link_message message;
	struct rtmsg fixed = {.rtm_family = AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_protocol = RTPROT_BOOT, .rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST};
	message_begin(&message, RTM_NEWROUTE, &fixed, sizeof(fixed));
	message_put(&message, RTA_OIF, &(uint32_t){if_nametoindex(name)}, sizeof(uint32_t));
	message_send(&message);
}
