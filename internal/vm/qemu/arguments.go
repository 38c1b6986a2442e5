package qemu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// arguments returns QEMU's command line. Descriptors 3 to 6 are the RAM, the initramfs, the monitor and the port.
func (cfg Config) arguments() []string {
	cpus := strconv.Itoa(cfg.CPUs)
	// A kernel without ACPI reads the firmware's MP table, which lists one core of each socket.
	if !slices.Contains(cfg.Args, "-smp") && !slices.Contains(cfg.Args, "--smp") {
		cpus += ",sockets=" + cpus
	}
	args := []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-accel", string(cfg.Accel), "-smp", cpus, "-m", strconv.Itoa(cfg.MemoryMiB),
		"-chardev", "socket,id=monitor,fd=5", "-mon", "chardev=monitor,mode=control",
		"-machine", "memory-backend=ram",
		"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,mem-path=/proc/self/fd/3,share=on", cfg.MemoryMiB),
	}
	add := func(wanted bool, more ...string) {
		if wanted {
			args = append(args, more...)
		}
	}
	args = append(args, cfg.board().args...)
	add(cfg.hasHole(), "-machine", fmt.Sprint("max-ram-below-4g=", holeStart))
	add(cfg.cpu() != "" && !slices.Contains(cfg.Args, "-cpu"), "-cpu", cfg.cpu())
	cmdline := cfg.Cmdline
	if cfg.Accel == TCG && !cfg.IsForeign() {
		cmdline = append([]string{tscOption()}, cmdline...)
	}
	add(cfg.Kernel != "", "-kernel", cfg.Kernel, "-append", strings.Join(cmdline, " "))
	add(len(cfg.Initramfs) > 0, "-initrd", "/proc/self/fd/4")
	add(cfg.WithPort, "-chardev", "socket,id=port,fd=6", "-device", "virtio-serial-pci", "-device",
		"virtserialport,chardev=port,nr=1")
	add(cfg.WithTerminal, append([]string{"-chardev", "socket,id=port,fd=6"}, cfg.board().terminalArgs...)...)
	add(cfg.Image != "", cfg.diskArguments()...)
	// restrict=on leaves the guest nothing to reach; only the forwarded port leads in.
	add(cfg.SSHPort != 0, "-device", cmp.Or(cfg.NetworkDevice, "e1000")+",netdev=net0", "-device", "virtio-rng-pci",
		"-netdev", fmt.Sprintf("user,id=net0,restrict=on,hostfwd=tcp:127.0.0.1:%d-:22", cfg.SSHPort))
	add(cfg.SSHPort == 0, "-nic", "none")
	return append(args, cfg.Args...)
}

// cpu returns "" for QEMU's usual model, which is the fastest to emulate.
func (cfg Config) cpu() string {
	const unmigratable = "migratable=off"
	flags := slices.Clone(cfg.CPUFlags)
	if cfg.Accel == KVM && slices.Contains(flags, unmigratable) {
		// QEMU saves no guest that has this one of the features which that lets through.
		flags = append(flags, "invtsc=off")
	}
	switch {
	case cfg.Accel == KVM:
		return strings.Join(append([]string{"host"}, flags...), ",")
	case slices.ContainsFunc(flags, func(flag string) bool { return flag != unmigratable }):
		return strings.Join(append([]string{"max"}, flags...), ",")
	}
	return ""
}

// diskArguments reads ImageDevice: an option such as "hda", or one whose value ends in "file=".
func (cfg Config) diskArguments() []string {
	args := strings.Fields("-" + cmp.Or(strings.TrimSpace(cfg.ImageDevice), "hda"))
	if last := &args[len(args)-1]; strings.HasSuffix(*last, "file=") {
		*last += strings.ReplaceAll(cfg.Image, ",", ",,")
	} else {
		args = append(args, cfg.Image)
	}
	return append(args, "-snapshot")
}
