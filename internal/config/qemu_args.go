package config

import (
	"slices"
	"strings"
)

// splitQEMUArgs takes the choice of accelerator out of QEMU's arguments, so that --accel can override it.
// The host's CPU model goes too: it is used under KVM anyway, and fails without. It names what is lost by that.
func (c *Config) splitQEMUArgs(line string) (dropped []string) {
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
		switch {
		case option == "-enable-kvm":
			c.Accel = "kvm"
			continue
		case option == "-accel":
			c.Accel = strings.TrimPrefix(values[0], "accel=")
			drop(option, values[1:])
		case option == "-cpu" && values[0] == "host":
			// syz-manager's default has this one, with which a guest cannot be saved.
			drop("-cpu host", slices.DeleteFunc(values[1:], func(flag string) bool { return flag == "migratable=off" }))
		case option == "-machine" || option == "-M":
			c.takeMachine(values)
		default:
			c.QEMUArgs = append(c.QEMUArgs, args[i])
			continue
		}
		i++
	}
	return dropped
}

// takeMachine keeps all of a machine's properties but its accelerator. A list of those leaves the choice to longtail.
func (c *Config) takeMachine(properties []string) {
	var kept []string
	for _, property := range properties {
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
