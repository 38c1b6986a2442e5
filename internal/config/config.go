// Package config reads the configuration files of syz-manager and of syzkaller-rust.
package config

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
)

// MaxSize bounds a file. Real ones, with thousands of calls listed, are under 1 MiB.
const MaxSize = 4 << 20

// Config is the keys that longtail honours. Zero values mean that a key is absent.
type Config struct {
	Workdir, Syzkaller, Executor string
	// Descriptions is as --descriptions takes it.
	Descriptions    string
	Enable, Disable []string
	// Generated says whether to use generated descriptions: "manual" (no), "auto" (only) or "any".
	Generated string
	MaxExecs  int64

	KernelObj, Image, SSHKey, SSHUser string

	Procs                                             int
	Sandbox                                           string
	SandboxArg                                        int64
	NoCover                                           bool
	Slowdown, CallTimeoutMillis, ProgramTimeoutMillis int

	// VMs and what follows it describe QEMU guests. Accel is what QEMUArgs asked for, and has lost.
	VMs, CPUs, MemoryMiB          int
	Kernel, Initrd, Cmdline, QEMU string
	Accel                         string
	QEMUArgs, CPUFlags            []string
	ImageDevice, NetworkDevice    string

	// Hosts lists the machines of the type "isolated".
	Hosts       []string
	HostDir     string
	RebootHosts bool

	NoRepro                          bool
	KernelSource                     string
	Suppressions, Ignores, Interests []*regexp.Regexp

	// Name is this machine's at the hub. Without a HubClient there is no hub.
	Name, HubClient, HubAddress, HubKey, HubDomain string

	// Ignored names the keys that have no effect.
	Ignored []string
}

// Parse reads either kind of file. Name is for messages.
func Parse(name, text string) (*Config, error) {
	k, err := parseKeys(name, text)
	if err != nil {
		return nil, err
	}
	c := &Config{SSHUser: "root"}
	var bundle, qemuArgs string
	for key, place := range map[string]any{
		"workdir": &c.Workdir, "image": &c.Image, "sshkey": &c.SSHKey, "ssh_user": &c.SSHUser, "procs": &c.Procs,
		"sandbox":   &c.Sandbox,
		"max_execs": &c.MaxExecs, "target_bundle": &bundle, "syscall_descriptions": &c.Descriptions,
		"kernel_obj": &c.KernelObj,
	} {
		k.take(key, place)
	}
	if bundle != "" {
		c.Descriptions = "bundle:" + bundle
	}
	// Only syzkaller-rust names the executor itself.
	isRust, cover := k.has("executor") && !k.has("syzkaller"), true
	if isRust {
		cover = false
		c.readRust(k)
	} else {
		c.readManager(k)
	}
	k.take("cover", &cover)
	if len(c.Hosts) == 0 {
		for key, place := range map[string]any{
			"vm.count": &c.VMs, "vm.cpu": &c.CPUs, "vm.mem": &c.MemoryMiB, "vm.kernel": &c.Kernel, "vm.qemu": &c.QEMU,
			"vm.qemu_args": &qemuArgs,
		} {
			k.take(key, place)
		}
		k.check(c.VMs > 0, "vm.count", "must be greater than 0")
	}
	c.NoCover = !cover
	dropped := c.splitQEMUArgs(k, qemuArgs)
	k.check(c.Image != "9p", "image", "9p is not supported; leave the key out, as longtail needs no image")
	k.check(!strings.Contains(qemuArgs, "{{"), "vm.qemu_args", "templates such as {{INDEX}} are not supported")
	k.check(min(c.Slowdown, c.CallTimeoutMillis) >= 0 && c.Slowdown <= 1000 && c.ProgramTimeoutMillis <= 3600_000 &&
		(!isRust || c.CallTimeoutMillis < c.ProgramTimeoutMillis),
		"program_timeout_ms", "must be above syscall_timeout_ms and at most an hour, with a slowdown from 1 to 1000")
	c.Ignored = append(k.left(), dropped...)
	return c, k.err
}

func (c *Config) readRust(k *keys) {
	c.Procs = cmp.Or(c.Procs, 1)
	c.VMs = 1
	c.CPUs = 2
	c.MemoryMiB = 2048
	c.CallTimeoutMillis = 500
	c.ProgramTimeoutMillis = 5000
	c.Cmdline = "console=ttyS0 root=/dev/sda earlyprintk=serial net.ifnames=0"
	for key, place := range map[string]any{
		"executor": &c.Executor, "syscall_timeout_ms": &c.CallTimeoutMillis,
		"program_timeout_ms": &c.ProgramTimeoutMillis,
		"slowdown":           &c.Slowdown, "vm.cmdline": &c.Cmdline, "vm.image_device": &c.ImageDevice,
		"vm.network_device": &c.NetworkDevice,
	} {
		k.take(key, place)
	}
}

func (c *Config) readManager(k *keys) {
	c.Procs = cmp.Or(c.Procs, 6)
	c.VMs = 1
	target, kind, reproduce := "linux/amd64", "qemu", true
	for key, place := range map[string]any{
		"target": &target, "type": &kind, "syzkaller": &c.Syzkaller, "sandbox_arg": &c.SandboxArg,
		"enable_syscalls": &c.Enable, "disable_syscalls": &c.Disable, "experimental.descriptions_mode": &c.Generated,
		"reproduce": &reproduce, "kernel_src": &c.KernelSource, "suppressions": &c.Suppressions, "ignores": &c.Ignores,
		"interests": &c.Interests,
	} {
		k.take(key, place)
	}
	k.check(!slices.Contains(slices.Concat(c.Suppressions, c.Ignores, c.Interests), nil),
		"suppressions, ignores, interests", "null is no pattern")
	c.readHub(k)
	c.Descriptions = cmp.Or(c.Descriptions, c.Syzkaller)
	c.NoRepro = !reproduce
	k.check(target == "linux/amd64" || target == "linux/amd64/amd64", "target",
		"a config can only be for linux/amd64; for arm64, use --kernel or --arch without one")
	k.check(slices.Contains([]string{"", "manual", "auto", "any"}, c.Generated), "experimental.descriptions_mode",
		"the choices are manual, auto and any")
	k.check(kind == "qemu" || kind == "isolated", "type",
		fmt.Sprintf("%q is not supported; the choices are qemu and isolated", kind))
	if kind == "isolated" {
		k.take("vm.targets", &c.Hosts)
		k.take("vm.target_dir", &c.HostDir)
		k.take("vm.target_reboot", &c.RebootHosts)
		k.check(len(c.Hosts) > 0 && c.HostDir != "", "vm", "the type isolated needs targets and target_dir")
		return
	}
	for key, place := range map[string]any{
		"vm.initrd": &c.Initrd, "vm.cmdline": &c.Cmdline, "vm.image_device": &c.ImageDevice,
		"vm.network_device": &c.NetworkDevice,
	} {
		k.take(key, place)
	}
	if c.Image != "" {
		c.Cmdline = strings.TrimSpace("root=/dev/sda console=ttyS0 " + c.Cmdline)
	}
}

func (c *Config) readHub(k *keys) {
	k.take("hub_client", &c.HubClient)
	if c.HubClient == "" {
		return
	}
	for key, place := range map[string]any{
		"name": &c.Name, "hub_addr": &c.HubAddress, "hub_key": &c.HubKey, "hub_domain": &c.HubDomain,
	} {
		k.take(key, place)
	}
	c.Name = cmp.Or(c.Name, c.HubClient)
	_, _, err := net.SplitHostPort(c.HubAddress)
	k.check(err == nil, "hub_addr", "hub_client needs an address such as hub.example:55555")
	k.check(c.HubKey != "", "hub_key", "hub_client needs a key; signing in through Google Cloud is not supported")
	k.check(strings.HasPrefix(c.Name, c.HubClient), "name", "the hub takes only a name that starts with hub_client")
}
