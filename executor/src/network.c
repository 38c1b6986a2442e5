// A proc's own network: loopback, and a dummy device that swallows whatever is routed out.
// A kernel may lack any part of it, so failures are ignored.
#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ipv6.h>

#include "executor.h"

static void create_dummy(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct rtattr info, kind;
		char name[8];
	} request = {
	    .header = {.nlmsg_len = sizeof(request), .nlmsg_type = RTM_NEWLINK, .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_EXCL},
	    .info = {RTA_LENGTH(RTA_LENGTH(sizeof(request.name))), IFLA_LINKINFO},
	    .kind = {RTA_LENGTH(sizeof(request.name)), IFLA_INFO_KIND},
	    .name = "dummy",
	};
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	send(fd, &request, sizeof(request), 0);
	close(fd);
}

static void set_ipv4(struct sockaddr *to, const char *address)
{
	struct sockaddr_in value = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(address)};
	memcpy(to, &value, sizeof(value));
}

static void configure_devices(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0), fd6 = socket(AF_INET6, SOCK_DGRAM, 0);
	ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
	struct ifreq dummy = {.ifr_name = "dummy0", .ifr_flags = IFF_UP | IFF_MULTICAST | IFF_NOARP};
	ioctl(fd, SIOCSIFFLAGS, &dummy);
	set_ipv4(&dummy.ifr_addr, "10.0.0.1");
	ioctl(fd, SIOCSIFADDR, &dummy);
	set_ipv4(&dummy.ifr_netmask, "255.255.255.0");
	ioctl(fd, SIOCSIFNETMASK, &dummy);

	struct rtentry route = {.rt_flags = RTF_UP, .rt_dev = dummy.ifr_name};
	set_ipv4(&route.rt_dst, "0.0.0.0");
	set_ipv4(&route.rt_genmask, "0.0.0.0");
	ioctl(fd, SIOCADDRT, &route);

	ioctl(fd, SIOCGIFINDEX, &dummy);
	struct in6_ifreq address = {.ifr6_prefixlen = 64, .ifr6_ifindex = dummy.ifr_ifindex};
	inet_pton(AF_INET6, "fd00::1", &address.ifr6_addr);
	ioctl(fd6, SIOCSIFADDR, &address);
	close(fd);
	close(fd6);
}

void network_create(void)
{
	unshare(CLONE_NEWNET);
	// A closed connection must not keep its port from the next program.
	write_file("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
	write_file("/proc/sys/net/ipv4/ping_group_range", "0 65535");
	write_file("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
	create_dummy();
	configure_devices();
}

void network_renew(void)
{
	uint64_t began_us = now_us();
	network_create();
	network_watch();
	proc->network_renewal_us = now_us() - began_us;
}
