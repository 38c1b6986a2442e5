// Package usbid finds the tables by which a kernel's drivers claim USB devices.
package usbid

import "encoding/binary"

// ID is what a device must say of itself for a driver to be probed: bytes by their offset into its
// device descriptor, which the configuration's and the first interface's follow.
type ID map[int]byte

// Table is one driver's IDs.
type Table []ID

const (
	interfaceAt = 18 + 9
	// InterfaceClassAt is the offset of the first interface's class.
	InterfaceClassAt = interfaceAt + 5

	vendorAt, productAt = 8, 10
	classHID            = 3
)

// members lists those of struct usb_device_id, in the order of its match_flags.
var members = []struct{ inEntry, width, inDescriptor int }{
	{2, 2, vendorAt},
	{4, 2, productAt},
	{6, 2, 12}, // the lowest release
	{8, 2, 12}, // the highest
	{10, 1, 4}, // the device's class, subclass and protocol
	{11, 1, 5},
	{12, 1, 6},
	{13, 1, InterfaceClassAt},
	{14, 1, InterfaceClassAt + 1},
	{15, 1, InterfaceClassAt + 2},
	{16, 1, interfaceAt + 2}, // the interface's number
}

// format is a kind of table.
type format struct {
	entrySize int
	// read returns nil for what is no entry.
	read func(entry []byte) ID
}

var formats = []format{{32, readUSB}, {24, readHID}}

// readUSB reads a struct usb_device_id. A real one has nothing in the members that it does not match by.
func readUSB(entry []byte) ID {
	const vendor, product, deviceClass, interfaceClass, paddingAt, paddingEnd = 1, 2, 0x10, 0x80, 17, 24
	flags := binary.LittleEndian.Uint16(entry)
	if flags>>len(members) != 0 || flags&(vendor|deviceClass|interfaceClass) == 0 || flags&(vendor|product) == product {
		return nil
	}
	if !isZero(entry[paddingAt:paddingEnd]) || isZero(entry[2:paddingAt]) {
		return nil
	}
	id := ID{}
	for bit, member := range members {
		value := entry[member.inEntry:][:member.width]
		if flags>>bit&1 == 0 && !isZero(value) {
			return nil
		}
		for i := 0; i < len(value) && flags>>bit&1 != 0; i++ {
			id[member.inDescriptor+i] = value[i]
		}
	}
	return id
}

// readHID reads a struct hid_device_id. One for another bus gives an empty ID.
func readHID(entry []byte) ID {
	const busUSB, lastBus, anyBus, maxGroup, anyID = 3, 0x20, 0xffff, 0x200, 0xffffffff
	order := binary.LittleEndian
	bus, group, vendor, product := order.Uint16(entry), order.Uint16(entry[2:]), order.Uint32(entry[4:]),
		order.Uint32(entry[8:])
	isID := func(value uint32) bool { return value <= 0xffff || value == anyID }
	if bus == 0 || bus > lastBus && bus != anyBus || group > maxGroup || vendor == 0 || !isID(vendor) ||
		!isID(product) || !isZero(entry[12:16]) {
		return nil
	}
	if bus != busUSB && bus != anyBus || vendor == anyID {
		return ID{}
	}
	return ID{
		vendorAt: entry[4], vendorAt + 1: entry[5], productAt: entry[8], productAt + 1: entry[9],
		InterfaceClassAt: classHID,
	}
}

func isZero(data []byte) bool {
	for _, b := range data {
		if b != 0 {
			return false
		}
	}
	return true
}

// tableAt returns the table that starts some data, or nil. It must end with an entry of zeros.
func tableAt(data []byte) Table {
	for _, f := range formats {
		if table := f.table(data); len(table) > 0 {
			return table
		}
	}
	return nil
}

func (f format) table(data []byte) (table Table) {
	// A long table may have a few entries that break the rules.
	const entriesPerOddity = 8
	oddities := 0
	for count := 0; len(data) >= f.entrySize; count++ {
		entry := data[:f.entrySize]
		if isZero(entry) {
			return table
		}
		switch id := f.read(entry); {
		case id == nil:
			oddities++
		case len(id) > 0:
			table = append(table, id)
		}
		if oddities*entriesPerOddity > count {
			return nil
		}
		data = data[f.entrySize:]
	}
	return nil
}
