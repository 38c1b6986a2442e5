#include <linux/usb/raw_gadget.h>

#include "pseudo.h"

// syz_usb_ep_write(device, endpoint address, size, data)
long syz_usb_ep_write(const uint64_t *args)
{
	return usb_settle(usb_transfer(args[0], USB_RAW_IOCTL_EP_WRITE, usb_endpoint(args[1]), POINTER(args[3]), args[2]));
}

// syz_usb_ep_read(device, endpoint address, size, buffer)
long syz_usb_ep_read(const uint64_t *args)
{
	return usb_settle(usb_transfer(args[0], USB_RAW_IOCTL_EP_READ, usb_endpoint(args[1]), POINTER(args[3]), args[2]));
}
