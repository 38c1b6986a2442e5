// A Bluetooth controller that the program plays through /dev/vhci. It has the address, the two connections
// and the handles that syzkaller's descriptions expect, and lasts as long as the program's descriptors.
// The numbers are those of the Bluetooth Core Specification, volume 4, part E.
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "pseudo.h"

enum { HCI_COMMAND_PACKET = 1, HCI_EVENT_PACKET = 4, HCI_VENDOR_PACKET = 0xff };

static long vhci_fd;

static long vhci_index;

// The answers that must be more than a status of success. The rest of each is zeros.
struct hci_answer {
	uint16_t opcode;
	uint8_t size, start[9];
};

static const struct hci_answer hci_answers[] = {
    {0x0c14, 249, {0}}, // name
    {0x0c23, 4, {0}}, // class
    {0x0c25, 3, {0}}, // voice setting
    {0x0c38, 2, {0, 1}}, // inquiry access codes
    {0x1001, 9, {0, 9}}, // version
    {0x1002, 65, {0}}, // commands
    {0x1003, 9, {0, 0x0c, 0, 0, 0, 0x40}}, // features: encryption and low energy
    {0x1005, 8, {0, 0xfd, 3, 96, 64, 0, 64, 0}}, // buffers
    {0x1009, 7, {0, 0xaa, 0xaa, 0xaa, 0xaa, 0xaa, 0xaa}}, // address
    {0x2002, 4, {0, 0xfb, 0, 64}}, // low energy: buffers
    {0x2003, 9, {0, 1}}, // features
    {0x201c, 9, {0}}, // states
};

// Commands of these groups end with an event of their own, and get only a status at first.
static bool hci_takes_time(uint16_t opcode)
{
	return opcode >> 10 == 1 || opcode == 0x200d || opcode == 0x2013 || opcode == 0x2016 || opcode == 0x2019;
}

static void hci_answer_command(uint16_t opcode)
{
	enum { COMMAND_COMPLETE = 0x0e, COMMAND_STATUS = 0x0f };
	uint8_t status[] = {HCI_EVENT_PACKET, COMMAND_STATUS, 4, 0, 1, opcode, opcode >> 8};
	uint8_t complete[3 + 255] = {HCI_EVENT_PACKET, COMMAND_COMPLETE, 3 + 1, 1, opcode, opcode >> 8};
	for (size_t i = 0; i < sizeof(hci_answers) / sizeof(*hci_answers); i++) {
		if (hci_answers[i].opcode == opcode) {
			complete[2] = 3 + hci_answers[i].size;
			memcpy(complete + 6, hci_answers[i].start, sizeof(hci_answers[i].start));
		}
	}
	const uint8_t *event = hci_takes_time(opcode) ? status : complete;
	RAW(SYS_write, vhci_fd, (uintptr_t)event, 3 + event[2]);
}

// vhci_serve answers the host's commands, and drops its data, until it has been quiet for a moment.
static void vhci_serve(void)
{
	enum { QUIET_NS = 10000000, MAX_PACKETS = 200 };
	struct pollfd wanted = {.fd = vhci_fd, .events = POLLIN};
	for (int i = 0; i < MAX_PACKETS && RAW(SYS_ppoll, (uintptr_t)&wanted, 1, (uintptr_t) & (struct timespec){0, QUIET_NS}) > 0; i++) {
		uint8_t packet[1024];
		if (RAW(SYS_read, vhci_fd, (uintptr_t)packet, sizeof(packet)) < 4)
			continue;
		if (packet[0] == HCI_COMMAND_PACKET)
			hci_answer_command(packet[1] | packet[2] << 8);
		else if (packet[0] == HCI_VENDOR_PACKET)
			vhci_index = packet[2] | packet[3] << 8;
	}
}

// The kernel sets a new controller up by itself, and would turn it off again unless it is asked for.
static long vhci_power_on(void)
{
	enum { PROTOCOL_HCI = 1, DEVICE_UP = _IOW('H', 201, int), MAX_WAITS = 200, ADDRESS_AT = 10, FLAGS_AT = 16, IS_STARTING = 2 };
	long hci = syz_init_net_socket((const uint64_t[]){AF_BLUETOOTH, SOCK_RAW, PROTOCOL_HCI}), error = hci < 0 ? hci : -ETIMEDOUT;
	for (int i = 0; i < MAX_WAITS && error == -ETIMEDOUT; i++) {
		vhci_serve();
		uint8_t info[128] = {vhci_index, vhci_index >> 8};
		if (!IOCTL(hci, _IOR('H', 211, int), info) && info[ADDRESS_AT] && !(info[FLAGS_AT] & IS_STARTING))
			error = IOCTL(hci, DEVICE_UP, vhci_index);
	}
	RAW(SYS_close, hci);
	return error == -EALREADY ? 0 : error;
}

static void vhci_connect_peers(void)
{
	// A request for a connection, its completion with handle 200, the peer's features, and a low-energy one with 201.
	static const uint8_t events[][24] = {
	    {HCI_EVENT_PACKET, 0x04, 10, 0xaa, 0xaa, 0xaa, 0xaa, 0xaa, 0x10, 0, 0, 0, 1},
	    {HCI_EVENT_PACKET, 0x03, 11, 0, 200, 0, 0xaa, 0xaa, 0xaa, 0xaa, 0xaa, 0x10, 1},
	    {HCI_EVENT_PACKET, 0x0b, 11, 0, 200},
	    {HCI_EVENT_PACKET, 0x3e, 19, 1, 0, 201, 0, 1, 0, 0xaa, 0xaa, 0xaa, 0xaa, 0xaa, 0x11, 0x28, 0, 0, 0, 0x2a},
	};
	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		RAW(SYS_write, vhci_fd, (uintptr_t)events[i], 3 + events[i][2]);
	vhci_serve();
}

// syz_vhci_connect() returns the index of the program's controller, which it makes if there is none. It is longtail's own.
long syz_vhci_connect(const uint64_t *args)
{
	(void)args;
	enum { VHCI_NUMBERS = 10 << 8 | 137 };
	struct stat file;
	if (!RAW(SYS_fstat, vhci_fd, (uintptr_t)&file) && S_ISCHR(file.st_mode) && file.st_rdev == VHCI_NUMBERS)
		return vhci_index;
	if ((vhci_fd = OPEN("/dev/vhci", O_RDWR | O_NONBLOCK)) < 0)
		return vhci_fd;
	RAW(SYS_write, vhci_fd, (uintptr_t)(const uint8_t[]){HCI_VENDOR_PACKET, 0}, 2);
	long error = vhci_power_on();
	if (error) {
		RAW(SYS_close, vhci_fd);
		return error;
	}
	vhci_connect_peers();
	return vhci_index;
}

// syz_emit_vhci(packet, size) gives the host a packet from the controller.
long syz_emit_vhci(const uint64_t *args)
{
	long result = syz_vhci_connect(args);
	if (result >= 0 && (result = RAW(SYS_write, vhci_fd, args[0], args[1])) >= 0)
		vhci_serve();
	return result;
}
