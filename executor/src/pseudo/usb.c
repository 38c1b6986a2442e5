// What the USB calls share: the device that a program plays through raw-gadget. A proc has one
// controller, so it has at most one device. See Documentation/usb/raw-gadget.rst.
#include <errno.h>
#include <linux/usb/raw_gadget.h>
#include <string.h>

#include "pseudo.h"

enum { USB_MAX_BYTES = 4096, USB_SETTLE_US = 100000 };

// A device descriptor, then a configuration's with all that belongs to it.
static uint8_t usb_descriptors[USB_MAX_BYTES + sizeof(struct usb_endpoint_descriptor)];

static uint32_t usb_descriptors_size;

// By endpoint address: 1 + raw-gadget's handle, or 0.
static uint8_t usb_handles[256];

// usb_remember begins a new device. It returns the descriptors' copy, and cuts the size to that.
const uint8_t *usb_remember(const uint8_t *descriptors, uint64_t *size)
{
	memset(usb_handles, 0, sizeof(usb_handles));
	usb_descriptors_size = *size = *size < USB_MAX_BYTES ? *size : USB_MAX_BYTES;
	return memcpy(usb_descriptors, descriptors, *size);
}

int usb_endpoint(uint8_t address)
{
	return usb_handles[address] - 1;
}

// usb_select enables the endpoints of an interface's setting in place of its others. With -1, it does so for all interfaces.
void usb_select(long fd, int interface, int setting)
{
	for (int enabling = 0; enabling < 2; enabling++) {
		bool inside = false;
		const uint8_t *end = usb_descriptors + usb_descriptors_size;
		for (const uint8_t *each = usb_descriptors; each + 4 <= end && each[0] >= 2; each += each[0]) {
			if (each[1] == USB_DT_INTERFACE)
				inside = (interface < 0 || each[2] == interface) && (!enabling || each[3] == setting);
			if (each[1] != USB_DT_ENDPOINT || !inside)
				continue;
			if (!enabling && usb_handles[each[2]])
				IOCTL(fd, USB_RAW_IOCTL_EP_DISABLE, usb_endpoint(each[2]));
			long handle = enabling ? IOCTL(fd, USB_RAW_IOCTL_EP_ENABLE, each) : -1;
			usb_handles[each[2]] = handle < 0 ? 0 : handle + 1;
		}
	}
}

// usb_next_request waits for the host's next control request.
long usb_next_request(long fd, struct usb_ctrlrequest *request)
{
	_Alignas(struct usb_raw_event) uint8_t room[sizeof(struct usb_raw_event) + sizeof(*request)];
	struct usb_raw_event *event = (void *)room;
	long error;
	do {
		*event = (struct usb_raw_event){.length = sizeof(*request)};
	} while (!(error = IOCTL(fd, USB_RAW_IOCTL_EVENT_FETCH, event)) && event->type != USB_RAW_EVENT_CONTROL);
	memcpy(request, event->data, sizeof(*request));
	return error;
}

// usb_transfer reads or writes on an endpoint. With no data, it sends zeros or drops what it gets.
long usb_transfer(long fd, unsigned long command, int endpoint, void *data, uint32_t size)
{
	if (endpoint < 0)
		return -ENOENT;
	_Alignas(struct usb_raw_ep_io) uint8_t room[sizeof(struct usb_raw_ep_io) + USB_MAX_BYTES] = {0};
	struct usb_raw_ep_io *io = (void *)room;
	*io = (struct usb_raw_ep_io){.ep = endpoint, .length = size < USB_MAX_BYTES ? size : USB_MAX_BYTES};
	if (data)
		memcpy(io->data, data, io->length);
	long moved = IOCTL(fd, command, io);
	if (data && moved > 0 && command == USB_RAW_IOCTL_EP_READ)
		memcpy(data, io->data, moved);
	return moved < 0 ? moved : 0;
}

// usb_answer ends a control request. One that wants data is stalled if there is none.
long usb_answer(long fd, const struct usb_ctrlrequest *request, const void *data, uint32_t size)
{
	if (!(request->bRequestType & USB_DIR_IN) || !request->wLength)
		return usb_transfer(fd, USB_RAW_IOCTL_EP0_READ, 0, NULL, request->wLength);
	if (!data)
		return IOCTL(fd, USB_RAW_IOCTL_EP0_STALL, 0) ?: -EPIPE;
	return usb_transfer(fd, USB_RAW_IOCTL_EP0_WRITE, 0, (void *)data, size < request->wLength ? size : request->wLength);
}

// usb_settle gives the host's driver time to act on a call that has succeeded.
long usb_settle(long result)
{
	if (result >= 0)
		sleep_us(USB_SETTLE_US);
	return result;
}
