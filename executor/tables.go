package executor

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// Plan is something that the executor makes for a program that names it. It knows each by its index.
type Plan struct {
	Name string
	// fields has the rest of its struct, in C.
	fields string
}

// Devices has the network devices, as struct link_plan. Those of no kind are radios.
var Devices = []Plan{
	{"veth0", `.kind = "veth", .peer = "veth1"`},
	{"veth1", `.kind = "veth", .peer = "veth0"`},
	{"bridge0", `.kind = "bridge"`},
	{"bridge_slave_0", `.kind = "veth", .peer = "veth0_to_bridge", .tie = IFLA_MASTER, .other = "bridge0"`},
	{"bridge_slave_1", `.kind = "veth", .peer = "veth1_to_bridge", .tie = IFLA_MASTER, .other = "bridge0"`},
	{"bond0", `.kind = "bond"`},
	{"bond_slave_0", `.kind = "veth", .peer = "veth0_to_bond", .tie = IFLA_MASTER, .other = "bond0"`},
	{"bond_slave_1", `.kind = "veth", .peer = "veth1_to_bond", .tie = IFLA_MASTER, .other = "bond0"`},
	{"vlan0", `.kind = "vlan", .tie = IFLA_LINK, .other = "veth0", .id_attribute = IFLA_VLAN_ID, .id_size = 2`},
	{"macvlan0", `.kind = "macvlan", .tie = IFLA_LINK, .other = "veth0"`},
	{"ipvlan0", `.kind = "ipvlan", .tie = IFLA_LINK, .other = "veth1"`},
	{"vxlan0", `.kind = "vxlan", .id_attribute = IFLA_VXLAN_ID, .id_size = 4`},
	{"gre0", `.kind = "gre"`},
	{"gretap0", `.kind = "gretap"`},
	{"erspan0", `.kind = "erspan"`},
	{"tunl0", `.kind = "ipip"`},
	{"sit0", `.kind = "sit"`},
	{"ip6tnl0", `.kind = "ip6tnl"`},
	{"ip6gre0", `.kind = "ip6gre"`},
	{"ip_vti0", `.kind = "vti"`},
	{"team0", `.kind = "team"`},
	{"wg0", `.kind = "wireguard"`},
	{"vcan0", `.kind = "vcan"`},
	{"batadv0", `.kind = "batadv"`},
	{"nlmon0", `.kind = "nlmon"`},
	{"wlan0", ""},
	{"wlan1", `.other = "wlan0"`},
}

// Mounts has the file systems, as struct mount_plan.
var Mounts = []Plan{
	{"./binderfs", `.type = "binder"`},
	{"./cgroup", `.type = "cgroup2"`},
	{"./cgroup.cpu", `.type = "cgroup", .controllers = {"cpuset", "cpuacct", "hugetlb"}`},
	{"./cgroup.net", `.type = "cgroup", .controllers = {"net_prio", "devices", "blkio"}`},
}

// Sandboxes names the executor's sandboxes.
var Sandboxes = []string{"none", "setuid", "namespace"}

// tablesHeader returns this package's lists in C.
func tablesHeader() string {
	var b strings.Builder
	b.WriteString("#pragma once\n\nenum sandbox {")
	for _, name := range Sandboxes {
		fmt.Fprintf(&b, " SANDBOX_%s,", strings.ToUpper(name))
	}
	b.WriteString(" };\n\n")
	for _, call := range PseudoCalls {
		fmt.Fprintf(&b, "long %s(const uint64_t *args);\n", call.Name)
	}
	b.WriteString("\n#define PSEUDO_CALLS")
	for _, call := range PseudoCalls {
		fmt.Fprintf(&b, " \\\n\t{%s, %s},", call.Name, cmp.Or(call.Dirty, "0"))
	}
	return b.String() + plansMacro("LINK_PLANS", Devices) + plansMacro("MOUNT_PLANS", Mounts) + "\n"
}

func plansMacro(name string, plans []Plan) string {
	text := "\n\n#define " + name
	for _, plan := range plans {
		text += fmt.Sprintf(" \\\n\t{.name = %q, %s},", plan.Name, plan.fields)
	}
	return text
}

// DevicesIn returns a bit for each of Devices that an encoded program names.
func DevicesIn(encoded []byte) (mask uint32) {
	for i, name := range terminatedDevices {
		if bytes.Contains(encoded, name) {
			mask |= 1 << i
		}
	}
	return mask
}

// MountsIn returns a bit for each of Mounts in which an encoded program names a file.
func MountsIn(encoded []byte) (mask uint32) {
	// The built-in descriptions mount their own control groups.
	if !bytes.Contains(encoded, []byte("./")) || bytes.Contains(encoded, []byte("cgroup2\x00")) {
		return 0
	}
	for i, plan := range Mounts {
		if bytes.Contains(encoded, []byte(plan.Name+"/")) {
			mask |= 1 << i
		}
	}
	return mask
}

var terminatedDevices = func() (names [][]byte) {
	for _, plan := range Devices {
		names = append(names, []byte(plan.Name+"\x00"))
	}
	return names
}()
