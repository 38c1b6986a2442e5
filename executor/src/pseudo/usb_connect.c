#include <errno.h>
#include <fcntl.h>
#include <linux/usb/raw_gadget.h>
#include <stdio.h>

#include "pseudo.h"

struct usb_blob {
	uint32_t size;
	const void *bytes;
} __attribute__((packed));

// The descriptors that lie outside the configuration.
struct usb_extras {
	struct usb_blob qualifier, bos;
	uint32_t string_count;
	struct usb_blob strings[];
} __attribute__((packed));

static struct usb_blob usb_descriptor(uint16_t which, struct usb_blob device, const struct usb_extras *extras, uint8_t made[10])
{
	const uint8_t *bytes = device.bytes, index = which;
	switch (which >> 8) {
	case USB_DT_DEVICE:
		return (struct usb_blob){USB_DT_DEVICE_SIZE, bytes};
	case USB_DT_CONFIG:
		return (struct usb_blob){device.size - USB_DT_DEVICE_SIZE, bytes + USB_DT_DEVICE_SIZE};
	case USB_DT_STRING:
		if (extras && index < extras->string_count)
			return extras->strings[index];
		// String 0 lists the languages: here, American English.
		return (struct usb_blob){4, index ? "\4\3x" : "\4\3\x09\4"};
	case USB_DT_BOS:
		return extras ? extras->bos : (struct usb_blob){0};
	case USB_DT_DEVICE_QUALIFIER:
		if (extras && extras->qualifier.bytes)
			return extras->qualifier;
		// It repeats the device's version, class and packet size, and its number of configurations.
		for (int i = 0; i < 10; i++)
			made[i] = i == 0 ? 10 : i == 1 ? USB_DT_DEVICE_QUALIFIER : i < 8 ? bytes[i] : i == 8 ? bytes[17] : 0;
		return (struct usb_blob){10, made};
	}
	return (struct usb_blob){0};
}

// usb_enumerate answers the host until it has chosen a configuration.
static long usb_enumerate(long fd, struct usb_blob device, const struct usb_extras *extras)
{
	for (;;) {
		struct usb_ctrlrequest request;
		long error = usb_next_request(fd, &request);
		if (error)
			return error;
		bool standard = (request.bRequestType & USB_TYPE_MASK) == USB_TYPE_STANDARD;
		if (standard && request.bRequest == USB_REQ_SET_CONFIGURATION) {
			const struct usb_config_descriptor *config = (const void *)((const uint8_t *)device.bytes + USB_DT_DEVICE_SIZE);
			IOCTL(fd, USB_RAW_IOCTL_VBUS_DRAW, config->bMaxPower);
			usb_select(fd, -1, 0);
			return IOCTL(fd, USB_RAW_IOCTL_CONFIGURE, 0) ?: usb_answer(fd, &request, NULL, 0);
		}
		uint8_t made[10];
		struct usb_blob answer = {0};
		if (standard && request.bRequest == USB_REQ_GET_DESCRIPTOR)
			answer = usb_descriptor(request.wValue, device, extras, made);
		if ((error = usb_answer(fd, &request, answer.bytes, answer.size)) && error != -EPIPE)
			return error;
	}
}

// syz_usb_connect(speed, size, descriptors, extras) plugs a device in, and returns it once it is configured.
long syz_usb_connect(const uint64_t *args)
{
	uint64_t size = args[1];
	struct usb_raw_init init = {.driver_name = "dummy_udc", .speed = args[0]};
	sprintf((char *)init.device_name, "dummy_udc.%u", proc_id());
	long fd = OPEN("/dev/raw-gadget", O_RDWR);
	if (fd < 0)
		return fd;
	bool whole = args[2] && size >= USB_DT_DEVICE_SIZE + USB_DT_CONFIG_SIZE;
	long error = !whole ? -EINVAL : IOCTL(fd, USB_RAW_IOCTL_INIT, &init) ?: IOCTL(fd, USB_RAW_IOCTL_RUN, 0);
	if (!error) {
		const uint8_t *descriptors = usb_remember(POINTER(args[2]), &size);
		error = usb_enumerate(fd, (struct usb_blob){size, descriptors}, POINTER(args[3]));
	}
	if (error)
		RAW(SYS_close, fd);
	return usb_settle(error ?: fd);
}

// syz_usb_disconnect(device)
long syz_usb_disconnect(const uint64_t *args)
{
	return usb_settle((uint32_t)args[0] < PROGRAM_FDS ? RAW(SYS_close, args[0]) : -EBADF);
}
