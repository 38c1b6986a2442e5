package main

import "strings"

// driver is one of the kernel's own that has built-in descriptions. The lists are separated by spaces.
type driver struct {
	name string
	// inputs goes to "desc generate", and devices with it where the source does not name them.
	inputs, devices string
	// code holds the files and directories whose blocks count.
	code string
	// file has the built-in descriptions. Of its calls that open a device, those that start with opener are the driver's.
	file, opener string
}

var drivers = []driver{
	{"tun", "drivers/net/tun.c", "", "drivers/net/tun.c", "tun", "openat$tun"},
	{"loop", "drivers/block/loop.c", "/dev/loop0 /dev/loop-control", "drivers/block/loop.c", "loop", "openat$loop"},
	{"vt", "drivers/tty/vt/vt_ioctl.c", "/dev/tty2", "drivers/tty/vt", "tty_virtual", "openat$vt"},
	{"kvm", "virt/kvm/kvm_main.c arch/x86/kvm/x86.c", "/dev/kvm", "virt/kvm arch/x86/kvm", "kvm", "openat$kvm"},
	{"drm", "drivers/gpu/drm/drm_ioctl.c", "/dev/dri/card0 /dev/dri/card1", "drivers/gpu/drm", "drm", "syz_open_dev$drm"},
	{
		"v4l2", "drivers/media/v4l2-core/v4l2-ioctl.c", "/dev/video0 /dev/video1 /dev/video2 /dev/video3 /dev/video4",
		"drivers/media/v4l2-core", "video", "syz_open_dev$video",
	},
	{
		"sound-control", "sound/core/control.c", "/dev/snd/controlC0 /dev/snd/controlC1",
		"sound/core/control.c", "sound", "openat$sound_control",
	},
	{
		"sound-pcm", "sound/core/pcm_native.c", "/dev/snd/pcmC0D0p /dev/snd/pcmC0D0c",
		"sound/core/pcm_native.c sound/core/pcm_lib.c", "sound", "openat$sound_stream",
	},
	{"sound-timer", "sound/core/timer.c", "/dev/snd/timer", "sound/core/timer.c", "sound", "openat$sound_timer"},
	{"sound-seq", "sound/core/seq/seq_clientmgr.c", "/dev/snd/seq", "sound/core/seq", "sound", "openat$sound_sequencer"},
}

// Both sides have these, which work on any descriptor or make one that drivers take.
var commonCalls = strings.Fields("read write mmap ppoll close creat memfd_create ftruncate eventfd2 socket$inet_udp")
