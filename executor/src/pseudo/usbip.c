#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "pseudo.h"

// syz_usbip_server_init(speed) attaches a device to a free port of vhci_hcd, and returns the socket on which
// the program plays its server. Closing that unplugs it. See Documentation/usb/usbip_protocol.rst.
long syz_usbip_server_init(const uint64_t *args)
{
	// The ports of the high-speed hub come first, then as many for super speed.
	enum { MAX_PORTS = 30 };
	int ends[2];
	long error = RAW(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, (uintptr_t)ends);
	if (error)
		return error;
	long attach = OPEN("/sys/devices/platform/vhci_hcd.0/attach", O_WRONLY);
	error = attach < 0 ? attach : -EBUSY;
	for (int port = 0; port < MAX_PORTS && error == -EBUSY; port++) {
		char text[64];
		error = RAW(SYS_write, attach, (uintptr_t)text, sprintf(text, "%d %d 0 %u", port, ends[0], (unsigned)args[0]));
	}
	RAW(SYS_close, attach);
	RAW(SYS_close, ends[0]);
	if (error < 0)
		RAW(SYS_close, ends[1]);
	return error < 0 ? error : ends[1];
}
