package config

import (
	"slices"
	"strconv"
	"strings"
)

// ownOptions gives what to use in the place of each of QEMU's options that longtail must set itself.
var ownOptions = map[string]string{
	"-m": "vm.mem", "-kernel": "vm.kernel", "-append": "vm.cmdline", "-initrd": "vm.initrd",
	"-daemonize": "", "-incoming": "", "-S": "", "-mem-path": "",
}

// splitQEMUArgs takes the choice of accelerator out of QEMU's arguments, so that --accel can override it.
// The host's CPU model goes too, since it fails without KVM; its flags stay. It names what is lost.
func (c *Config) splitQEMUArgs(k *keys, line string) (dropped []string) {
	drop := func(option string, properties []string) {
		for _, property := range properties {
			dropped = append(dropped, "vm.qemu_args ("+property+" of "+option+")")
		}
	}
	args := strings.Fields(line)
	for i := 0; i < len(args); i++ {
		option, values := "-"+strings.TrimLeft(args[i], "-"), []string{""}
		if i+1 < len(args) {
			values = strings.Split(args[i+1], ",")
		}
		key, isOwn := ownOptions[option]
		switch {
		case !strings.HasPrefix(args[i], "-"):
			c.QEMUArgs = append(c.QEMUArgs, args[i])
			continue
		case option == "-enable-kvm":
			c.Accel = "kvm"
			continue
		case option == "-accel":
			c.Accel = strings.TrimPrefix(values[0], "accel=")
			drop(option, values[1:])
		case option == "-cpu" && values[0] == "host":
			c.CPUFlags = values[1:]
		case option == "-machine" || option == "-M":
			c.takeMachine(k, values)
		case option == "-smp":
			if count, err := strconv.Atoi(strings.TrimPrefix(values[0], "cpus=")); err == nil {
				c.CPUs = count
			}
			c.QEMUArgs = append(c.QEMUArgs, args[i], strings.Join(values, ","))
		case option == "-nographic":
			continue
		case isOwn:
			k.check(false, "vm.qemu_args", strings.TrimSuffix("longtail cannot pass "+option+" on; use "+key, "; use "))
			continue
		default:
			c.QEMUArgs = append(c.QEMUArgs, args[i])
			continue
		}
		i++
	}
	return dropped
}

// takeMachine keeps all of a machine's properties but its accelerator. A list of those leaves the choice to longtail.
func (c *Config) takeMachine(k *keys, properties []string) {
	var kept []string
	for _, property := range properties {
		name, _, _ := strings.Cut(property, "=")
		k.check(!slices.Contains([]string{"memory-backend", "max-ram-below-4g"}, name), "vm.qemu_args",
			"longtail lays out the guest's memory itself; remove "+name)
		if accel, isAccel := strings.CutPrefix(property, "accel="); isAccel {
			c.Accel = accel
		} else {
			kept = append(kept, property)
		}
	}
	if len(kept) > 0 {
		c.QEMUArgs = append(c.QEMUArgs, "-machine", strings.Join(kept, ","))
	}
}
