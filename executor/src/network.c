// A proc's own network: loopback, a dummy device that swallows whatever is routed out, and a tap
// whose other end the program plays. A kernel may lack any part of it, so failures are ignored.
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "executor.h"

// The name and the addresses are those that syzkaller's descriptions expect.
static void create_tap(void)
{
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
	if (!ioctl(fd, TUNSETIFF, &(struct ifreq){.ifr_name = "syz_tun", .ifr_flags = IFF_TAP | IFF_NO_PI})) {
		// Otherwise closing it would wait for the device to go.
		ioctl(fd, TUNSETPERSIST, 1);
		dup2(fd, TAP_FD);
	}
	close(fd);
	write_file("/proc/sys/net/ipv6/conf/syz_tun/router_solicitations", "0");
	raise_link("syz_tun", 0, "\xaa\xaa\xaa\xaa\xaa\xaa");
	add_address("syz_tun", "172.20.20.170", 24);
	add_address("syz_tun", "fe80::aa", 120);
	add_neighbour("syz_tun", "172.20.20.187", "\xaa\xaa\xaa\xaa\xaa\xbb");
	add_neighbour("syz_tun", "fe80::bb", "\xaa\xaa\xaa\xaa\xaa\xbb");
}

void network_create(void)
{
	// Fallback tunnels would make each network dearer, and take the indexes of the devices below.
	write_file("/proc/sys/net/core/fb_tunnels_only_for_init_net", "1");
	enter_new(CLONE_NEWNET, "net");
	// A closed connection must not keep its port from the next program.
	write_file("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
	write_file("/proc/sys/net/ipv4/ping_group_range", "0 65535");
	write_file("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
	raise_link("lo", 0, NULL);
	create_link(&(struct link_plan){.name = "dummy0", .kind = "dummy"});
	raise_link("dummy0", IFF_MULTICAST | IFF_NOARP, NULL);
	add_address("dummy0", "10.0.0.1", 24);
	add_address("dummy0", "fd00::1", 64);
	add_default_route("dummy0");
	create_tap();
}

void network_renew(void)
{
	uint64_t began_us = now_us();
	network_create();
	network_watch();
	proc->devices = 0;
	proc->network_renewal_us = now_us() - began_us;
	// The kernel's threads take as long again to destroy the old one, and no other request is to blame for that.
	if (proc->seen_us)
		proc->seen_us -= proc->network_renewal_us;
}
