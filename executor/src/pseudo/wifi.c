// Simulated radios of mac80211_hwsim, with the addresses that syzkaller's descriptions expect.
#include <errno.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/nl80211.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "pseudo.h"

// From the kernel's mac80211_hwsim.h, which is not exported.
enum { HWSIM_REGISTER = 1, HWSIM_FRAME = 2, HWSIM_NEW_RADIO = 4 };

enum { HWSIM_RECEIVER = 1, HWSIM_CONTENT = 3, HWSIM_RATE = 5, HWSIM_SIGNAL = 6, HWSIM_ADDRESS = 22 };

enum { WIFI_MAX_FRAME = 2304 };

// A list of these ends with a type of 0.
struct wifi_attribute {
	uint16_t type, size;
	const void *data;
};

#define WIFI_NUMBER(type, value) {type, sizeof(uint32_t), &(uint32_t){value}}

// wifi_request sends a command of generic netlink, and returns the kernel's answer to it.
static long wifi_request(long fd, const char *family_name, uint8_t command, const struct wifi_attribute *attributes)
{
	long family = syz_genetlink_get_family_id((const uint64_t[]){(uintptr_t)family_name, -1});
	if (family < 0)
		return family;
	_Alignas(struct nlmsghdr) uint8_t message[WIFI_MAX_FRAME + 256] = {0};
	uint32_t size = NLMSG_HDRLEN + GENL_HDRLEN;
	for (; attributes->type; attributes++) {
		*(struct nlattr *)(message + size) = (struct nlattr){NLA_HDRLEN + attributes->size, attributes->type};
		memcpy(message + size + NLA_HDRLEN, attributes->data, attributes->size);
		size += NLA_HDRLEN + NLA_ALIGN(attributes->size);
	}
	struct nlmsghdr *header = (void *)message;
	*header = (struct nlmsghdr){.nlmsg_len = size, .nlmsg_type = family, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK};
	message[NLMSG_HDRLEN] = command;
	long result = RAW(SYS_sendto, fd, (uintptr_t)message, size);
	// Frames that the radios send may come first.
	while (result >= 0 && (result = RAW(SYS_recvfrom, fd, (uintptr_t)message, sizeof(message), MSG_DONTWAIT)) > 0)
		if (header->nlmsg_type == NLMSG_ERROR)
			return ((const struct nlmsgerr *)NLMSG_DATA(header))->error;
	return result;
}

// add_radio makes the radio whose interface gets the next free name, which must be this one.
void add_radio(const char *name)
{
	const uint8_t address[] = {8, 2, 0x11, 0, 0, name[strlen(name) - 1] - '0'};
	long fd = RAW(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	wifi_request(fd, "MAC80211_HWSIM", HWSIM_NEW_RADIO, (const struct wifi_attribute[]){{HWSIM_ADDRESS, sizeof(address), address}, {0}});
	RAW(SYS_close, fd);
}

// syz_80211_inject_frame(receiver's address, frame, size) has a radio hear a frame.
long syz_80211_inject_frame(const uint64_t *args)
{
	if (args[2] > WIFI_MAX_FRAME)
		return -EINVAL;
	const struct wifi_attribute frame[] = {
	    {HWSIM_RECEIVER, 6, POINTER(args[0])}, {HWSIM_CONTENT, args[2], POINTER(args[1])}, WIFI_NUMBER(HWSIM_RATE, 0), WIFI_NUMBER(HWSIM_SIGNAL, -40), {0},
	};
	// Only the socket that plays the air may do so. It gives that up as it closes.
	long fd = RAW(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	long error = wifi_request(fd, "MAC80211_HWSIM", HWSIM_REGISTER, (const struct wifi_attribute[]){{0}}) ?: wifi_request(fd, "MAC80211_HWSIM", HWSIM_FRAME, frame);
	RAW(SYS_close, fd);
	RAW(SYS_sched_yield, 0);
	return error;
}

static long wifi_set_flags(long fd, struct ifreq interface, short flags)
{
	interface.ifr_flags = flags;
	return IOCTL(fd, SIOCSIFFLAGS, &interface);
}

// A new interface shows IFF_RUNNING until the kernel's link watch has seen it, so only its carrier tells that it has joined.
static long wifi_await_carrier(long fd, struct ifreq interface)
{
	enum { MAX_WAITS = 100, WAIT_US = 10000 };
	struct ethtool_value link = {.cmd = ETHTOOL_GLINK};
	interface.ifr_data = (void *)&link;
	for (int i = 0; i < MAX_WAITS; i++, sleep_us(WAIT_US))
		if (!IOCTL(fd, SIOCETHTOOL, &interface) && link.data)
			return 0;
	return -ETIMEDOUT;
}

// syz_80211_join_ibss(interface, network's name, size, mode) joins an ad-hoc network on channel 1.
long syz_80211_join_ibss(const uint64_t *args)
{
	enum { JOIN_AND_WAIT, JOIN_AFTER_SCAN, MAX_SSID = 32, CHANNEL_ONE = 2412 };
	if (args[2] > MAX_SSID)
		return -EINVAL;
	struct ifreq interface = {0};
	strncpy(interface.ifr_name, POINTER(args[0]), IFNAMSIZ - 1);
	long fd = RAW(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC), error = IOCTL(fd, SIOCGIFINDEX, &interface);
	const struct wifi_attribute retype[] = {
	    WIFI_NUMBER(NL80211_ATTR_IFINDEX, interface.ifr_ifindex), WIFI_NUMBER(NL80211_ATTR_IFTYPE, NL80211_IFTYPE_ADHOC), {0},
	};
	const struct wifi_attribute join[] = {
	    retype[0], {NL80211_ATTR_SSID, args[2], POINTER(args[1])}, WIFI_NUMBER(NL80211_ATTR_WIPHY_FREQ, CHANNEL_ONE),
	    {NL80211_ATTR_MAC, 6, "\x50\x50\x50\x50\x50\x50"}, {args[3] == JOIN_AFTER_SCAN ? 0 : NL80211_ATTR_FREQ_FIXED, 0, ""}, {0},
	};
	error = error ?: wifi_set_flags(fd, interface, 0) ?: wifi_request(fd, "nl80211", NL80211_CMD_SET_INTERFACE, retype);
	error = error ?: wifi_set_flags(fd, interface, IFF_UP) ?: wifi_request(fd, "nl80211", NL80211_CMD_JOIN_IBSS, join);
	if (!error && args[3] == JOIN_AND_WAIT)
		error = wifi_await_carrier(fd, interface);
	RAW(SYS_close, fd);
	return error;
}
