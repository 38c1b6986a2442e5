package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"longtail/internal/config"
	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/vm/qemu"
	"longtail/internal/vm/ssh"
)

// unlessGiven takes a config's value for a flag that the user has not given.
func unlessGiven[T comparable](flags *pflag.FlagSet, name string, place *T, value T) {
	if !flags.Changed(name) && value != *new(T) {
		*place = value
	}
}

func (f *fuzzFlags) applyConfig(a *app, flags *pflag.FlagSet) error {
	text, err := disk.ReadInput(f.configPath, config.MaxSize)
	if err != nil {
		return err
	}
	c, err := config.Parse(f.configPath, text)
	if err != nil {
		return err
	}
	unlessGiven(flags, "workdir", &f.workdir, c.Workdir)
	unlessGiven(flags, "descriptions", &f.spec.Descriptions, c.Descriptions)
	unlessGiven(flags, "max-execs", &f.MaxExecs, c.MaxExecs)
	unlessGiven(flags, "vms", &f.VMs, c.VMs)
	f.hub.Address = c.HubAddress
	f.hub.Client = c.HubClient
	f.hub.Key = c.HubKey
	f.hub.Name = c.Name
	f.hub.Domain = c.HubDomain
	if c.NoRepro && !flags.Changed("repro-share") {
		f.ReproShare = 0
	}
	f.generated = c.Generated
	if !flags.Changed("enable") {
		f.enable = c.Enable
	}
	if !flags.Changed("disable") {
		f.disable = c.Disable
	}
	ignored, err := f.guest.applyConfig(c, flags)
	ignored = append(c.Ignored, ignored...)
	if len(ignored) > 0 {
		slices.Sort(ignored)
		a.log.Warn("these keys of the config have no effect", "keys", strings.Join(ignored, ", "))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.configPath, err)
	}
	f.guest.boundConfig(a, flags)
	return nil
}

// boundConfig brings a config's values within the limits, since it may have been written for another executor.
func (g *guestFlags) boundConfig(a *app, flags *pflag.FlagSet) {
	for _, limit := range []struct {
		key, flag   string
		value       *int
		least, most int
	}{
		{"procs", "procs", &g.Procs, 1, g.maxProcs()},
		{"vm.cpu", "cpus", &g.CPUs, 1, maxCPUs},
		{"vm.mem", "memory", &g.MemoryMiB, qemu.MinMemoryMiB, qemu.MaxMemoryMiB},
	} {
		bounded := min(max(*limit.value, limit.least), limit.most)
		if bounded != *limit.value && *limit.value != 0 && !flags.Changed(limit.flag) {
			a.log.Warn("a value of the config is past a limit",
				"key", limit.key, "value", *limit.value, "using", bounded)
			*limit.value = bounded
		}
	}
}

// applyConfig returns the keys that the chosen executor has no use for.
func (g *guestFlags) applyConfig(c *config.Config, flags *pflag.FlagSet) (ignored []string, err error) {
	if c.Syzkaller != "" || c.Executor != "" || c.Image != "" || len(c.Hosts) > 0 {
		unlessGiven(flags, "executor", &g.executor, stockExecutor)
	}
	// The executor lies in bin/linux_amd64 of its checkout, unless it has been copied.
	if beside := filepath.Join(c.Executor, "..", "..", ".."); c.Executor != "" &&
		exists(filepath.Join(beside, "sys", "linux")) {
		c.Syzkaller = beside
	}
	unlessGiven(flags, "syzkaller", &g.syzkaller, c.Syzkaller)
	unlessGiven(flags, "sandbox", &g.Sandbox, c.Sandbox)
	unlessGiven(flags, "procs", &g.Procs, c.Procs)
	unlessGiven(flags, "cpus", &g.CPUs, c.CPUs)
	unlessGiven(flags, "memory", &g.MemoryMiB, c.MemoryMiB)
	if c.Accel == string(qemu.KVM) || c.Accel == string(qemu.TCG) {
		unlessGiven(flags, "accel", &g.Accel, qemu.Accel(c.Accel))
	}
	g.QEMU = c.QEMU
	g.Args = c.QEMUArgs
	g.CPUFlags = c.CPUFlags
	g.Cmdline = strings.Fields(c.Cmdline)
	g.NoCover = c.NoCover

	g.Filter = crash.Filter{Ignores: c.Ignores, Suppressions: c.Suppressions, Interests: c.Interests}
	unlessGiven(flags, "kernel-source", &g.Source, c.KernelSource)
	if vmlinux := filepath.Join(c.KernelObj, "vmlinux"); c.KernelObj != "" && exists(vmlinux) &&
		!flags.Changed("kernel") {
		g.Vmlinux = vmlinux
	}

	isStock := g.executor == stockExecutor
	overSSH, useObjects := isStock && (c.Image != "" || len(c.Hosts) > 0), c.Kernel == ""
	useObjects = useObjects && !overSSH
	if useObjects {
		c.Kernel = c.KernelObj
	}
	unlessGiven(flags, "kernel", &g.Kernel, c.Kernel)
	for _, key := range []struct {
		name      string
		set, used bool
	}{
		{"kernel_obj", c.KernelObj != "", useObjects || g.Vmlinux != ""}, {"image", c.Image != "", overSSH},
		{"sshkey", c.SSHKey != "", overSSH},
		{"ssh_user", c.SSHUser != "root", overSSH}, {"vm.initrd", c.Initrd != "", overSSH},
		{"vm.image_device", c.ImageDevice != "", overSSH}, {"vm.network_device", c.NetworkDevice != "", overSSH},
		{"executor", c.Executor != "", isStock}, {"sandbox_arg", c.SandboxArg != 0, isStock},
		{"slowdown", c.Slowdown != 0, isStock},
		{"syscall_timeout_ms, program_timeout_ms", c.CallTimeoutMillis != 0, isStock},
	} {
		if key.set && !key.used {
			ignored = append(ignored, key.name)
		}
	}
	paths := map[string]string{"vm.kernel": g.Kernel}
	if isStock {
		g.applyStockConfig(c, overSSH)
		paths["executor"] = c.Executor
		paths["image"] = g.Image
		paths["sshkey"] = g.stock.Login.Key
		paths["vm.initrd"] = g.initrd
	} else if len(c.Hosts) > 0 {
		err = errors.New("the native executor runs only in guests; the type isolated needs --executor syz")
	}
	return ignored, errors.Join(err, checkPaths(paths))
}

func (g *guestFlags) applyStockConfig(c *config.Config, overSSH bool) {
	opts := &g.stock.Options
	opts.SandboxArg = c.SandboxArg
	opts.Slowdown = c.Slowdown
	g.stockBinary = c.Executor
	opts.CallTimeout = time.Duration(c.CallTimeoutMillis) * time.Millisecond
	opts.ProgramTimeout = time.Duration(c.ProgramTimeoutMillis) * time.Millisecond
	if !overSSH {
		return
	}
	// Stored edges are addresses, so the kernel must lie at the same place at each boot.
	g.Cmdline = append(g.Cmdline, "nokaslr")
	g.Image = c.Image
	g.ImageDevice = c.ImageDevice
	g.NetworkDevice = c.NetworkDevice
	g.initrd = c.Initrd
	g.stock.Login = ssh.Login{User: c.SSHUser, Key: c.SSHKey}
	for _, address := range c.Hosts {
		g.stock.Hosts = append(g.stock.Hosts, ssh.Host{Address: address, Dir: c.HostDir, Reboot: c.RebootHosts})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// checkPaths names all the missing files at once, by their keys.
func checkPaths(paths map[string]string) error {
	var missing []string
	for key, path := range paths {
		if path != "" && !exists(path) {
			missing = append(missing, "\n  - "+key+": "+path)
		}
	}
	slices.Sort(missing)
	if len(missing) > 0 {
		return fmt.Errorf("these files do not exist:%s", strings.Join(missing, ""))
	}
	return nil
}
