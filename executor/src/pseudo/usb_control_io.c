#include <linux/usb/ch9.h>

#include "pseudo.h"

// Key is a descriptor's type or, for other requests, the request.
struct usb_reply {
	uint8_t request_type, key;
	uint32_t size;
	uint8_t bytes[];
} __attribute__((packed));

// Size is that of the whole list. Any pointer may be null.
struct usb_replies {
	uint32_t size;
	const struct usb_reply *fallback, *each[];
} __attribute__((packed));

static const struct usb_reply *usb_find_reply(const struct usb_replies *list, uint8_t request_type, uint8_t key)
{
	for (size_t i = 0; list && sizeof(*list) + (i + 1) * sizeof(*list->each) <= list->size; i++)
		if (list->each[i] && list->each[i]->request_type == request_type && list->each[i]->key == key)
			return list->each[i];
	return list ? list->fallback : NULL;
}

// syz_usb_control_io(device, descriptors, other replies) answers one control request.
long syz_usb_control_io(const uint64_t *args)
{
	struct usb_ctrlrequest request;
	long error = usb_next_request(args[0], &request);
	if (error)
		return error;
	uint8_t type = request.bRequestType & USB_TYPE_MASK;
	if (type == USB_TYPE_STANDARD && request.bRequest == USB_REQ_SET_INTERFACE)
		usb_select(args[0], request.wIndex, request.wValue);
	const struct usb_reply *reply = request.bRequest == USB_REQ_GET_DESCRIPTOR ? usb_find_reply(POINTER(args[1]), type, request.wValue >> 8)
										   : usb_find_reply(POINTER(args[2]), type, request.bRequest);
	return usb_settle(usb_answer(args[0], &request, reply ? reply->bytes : NULL, reply ? reply->size : 0));
}
