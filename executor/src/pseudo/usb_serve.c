#include <errno.h>
#include <linux/usb/ch9.h>
#include <string.h>

#include "pseudo.h"

// Unless it is cut short, an answer is filled up with zeros to the length that was asked for.
struct usb_answer_text {
	uint8_t cut_short, size;
	uint8_t bytes[];
};

// syz_usb_serve(device, size, answers) answers control requests for as long as they come: a driver's probe
// makes dozens. Those that want data get the answers in turn, over and over. It is longtail's own.
long syz_usb_serve(const uint64_t *args)
{
	enum { MAX_REQUESTS = 200, MAX_ANSWER_BYTES = 4096 };
	const uint8_t *answers = POINTER(args[2]);
	uint64_t next = 0;
	for (int served = 0; served < MAX_REQUESTS; served++) {
		struct usb_ctrlrequest request;
		long error = usb_next_request(args[0], &request);
		if (error)
			return error;
		bool standard = (request.bRequestType & USB_TYPE_MASK) == USB_TYPE_STANDARD;
		if (standard && request.bRequest == USB_REQ_SET_INTERFACE)
			usb_select(args[0], request.wIndex, request.wValue);
		uint8_t data[MAX_ANSWER_BYTES] = {0};
		uint32_t size = sizeof(data);
		if (standard && request.bRequest == USB_REQ_GET_DESCRIPTOR && request.wValue >> 8 == USB_DT_STRING) {
			memcpy(data, "\4\3x", size = 4);
		} else if (request.bRequestType & USB_DIR_IN && args[1] >= sizeof(struct usb_answer_text)) {
			next = next + sizeof(struct usb_answer_text) > args[1] ? 0 : next;
			const struct usb_answer_text *answer = (const void *)(answers + next);
			memcpy(data, answer->bytes, answer->size);
			size = answer->cut_short ? answer->size : size;
			next += sizeof(*answer) + answer->size;
		}
		if ((error = usb_answer(args[0], &request, data, size)) == -EINTR)
			return error;
	}
	return 0;
}
