package flatrpc

import (
	"fmt"
	"slices"
	"strings"

	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc/wire"
	"longtail/internal/prog"
	"longtail/internal/vm"
)

// Profile is what works on one kind of machine.
type Profile struct {
	features exec.Features
	// setUp holds the features to ask for in a handshake, and env the flags of every request.
	setUp, env  uint64
	filesystems []string
}

const wantedSetUp = featureDelayKcovMmap | featureFault | featureDevlinkPCI | featureNicVF | featureUSB | featureLRWPAN | featureBinfmtMisc

// Each trial restarts a proc, which is slow, so a device's is made only if its file exists.
const (
	tunFile, vhciFile = "/sys/class/misc/tun/dev", "/sys/class/misc/vhci/dev"
	wifiFile          = "/sys/module/mac80211_hwsim/parameters/radios"
	versionFile       = "/proc/version"
	filesystemsFile   = "/proc/filesystems"
)

var wantedFiles = []string{tunFile, vhciFile, wifiFile, versionFile, filesystemsFile}

// probe tries each feature with a small program. The executor echoes most of them untested.
func (e *Executor) probe(info infoRequest) (_ *Profile, err error) {
	p := &Profile{
		setUp: info.working & wantedSetUp, filesystems: strings.Fields(info.files[filesystemsFile]),
		env: Sandboxes[e.opts.Sandbox] | envCloseFds | envCgroups | envNetReset,
	}
	p.features.Faults = p.setUp&featureFault != 0
	p.features.Version = info.files[versionFile]
	program, _ := e.checkout.table.DefaultProg(e.checkout.table.Syscall("fcntl$getflags")).Encode(nil,
		e.checkout.callWord)
	var last guestMessage
	works := func(env, flags uint64) bool {
		request := execRequest{
			id: 1, env: p.env | env, exec: flags | execThreaded, flags: returnOutput | returnError, data: program,
			sandboxArg: e.opts.SandboxArg,
		}
		last = guestMessage{}
		for message := request.encode(); err == nil && last.kind != wire.NewsResult; message = nil {
			last, err = exchange(e, message, decodeGuestMessage)
		}
		return err == nil && last.err == "" && len(last.calls) == 1 && last.calls[0].flags&callFinished != 0
	}
	enable := func(likely bool, env uint64) {
		if likely && works(env, 0) {
			p.env |= env
		}
	}
	signal := envSignal
	if p.setUp&featureDelayKcovMmap != 0 {
		signal |= envDelayKcovMmap
	}
	if !e.opts.NoCover && works(signal, execSignal) && len(last.calls[0].signal) > 0 {
		p.env |= signal
		p.features.Coverage = true
		p.features.Edges = true
		p.features.Comparisons = works(0, execComparisons) && len(last.calls[0].comparisons) > 0
		enable(true, envExtraCover)
	} else if !works(0, 0) && err == nil {
		return nil, vm.Permanent{
			Err: fmt.Errorf("syz-executor cannot run a program in the sandbox %s; try another: %.500q",
				e.opts.Sandbox, last.output+last.err),
		}
	}
	for file, env := range map[string]uint64{tunFile: envTun, vhciFile: envVhci, wifiFile: envWifi} {
		_, exists := info.files[file]
		enable(exists, env)
	}
	enable(p.setUp&featureDevlinkPCI != 0, envDevlinkPCI)
	enable(p.setUp&featureNicVF != 0, envNicVF)
	enable(true, envNetDevices)
	return p, err
}

// Features implements exec.Executor.
func (e *Executor) Features() exec.Features {
	features := e.Profile.features
	features.Patience = e.machine.watchdogs.Patience()
	return features
}

// Unsupported implements exec.Executor.
func (e *Executor) Unsupported(call *prog.Syscall) string {
	p, named := e.Profile, func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.HasPrefix(call.CallName, prefix)
		})
	}
	switch {
	case e.checkout.entry(call) == nil:
		return "syz-executor has no " + call.CallName
	case call.Attrs.Snapshot || call.Attrs.KFuzzTest:
		return "it needs a special mode of syzkaller"
	case named("syz_emit_ethernet", "syz_extract_tcp_res") && p.env&envTun == 0:
		return "packet injection does not work; it needs CONFIG_TUN"
	case named("syz_usb_") && p.setUp&featureUSB == 0:
		return "USB emulation does not work; it needs CONFIG_USB_RAW_GADGET"
	case named("syz_emit_vhci") && p.env&envVhci == 0:
		return "Bluetooth emulation does not work; it needs CONFIG_BT_HCIVHCI"
	case named("syz_80211_") && p.env&envWifi == 0:
		return "Wi-Fi emulation does not work; it needs CONFIG_MAC80211_HWSIM"
	case named("syz_init_net_socket", "syz_socket_connect_nvme_tcp", "syz_mount_image", "syz_read_part_table") &&
		e.opts.Sandbox != "none":
		return "it needs the sandbox none"
	}
	if filesystem := filesystemOf(call); filesystem != "" && !slices.Contains(p.filesystems, filesystem) {
		return "the kernel has no file system " + filesystem
	}
	return ""
}

// filesystemOf returns the one file system that a call mounts, or "".
func filesystemOf(call *prog.Syscall) string {
	index, mounts := map[string]int{"mount": 2, "syz_mount_image": 0}[call.CallName]
	if !mounts || index >= len(call.Args) {
		return ""
	}
	if pointer, ok := call.Args[index].Type.(*prog.PtrType); ok {
		if name, ok := pointer.Elem.(*prog.BufferType); ok && len(name.Values) == 1 {
			return strings.TrimRight(name.Values[0], "\x00")
		}
	}
	return ""
}
