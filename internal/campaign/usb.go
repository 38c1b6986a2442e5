package campaign

import (
	"os"
	"slices"

	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/usbid"
)

// usbTables returns the IDs that the drivers of the kernel and of its modules claim, if any call can use them.
func (c Config) usbTables() (tables []usbid.Table) {
	if !slices.ContainsFunc(c.Calls.Enabled, func(call *prog.Syscall) bool { return call.CallName == prog.USBConnect }) {
		return nil
	}
	add := func(object []byte, err error) {
		var more []usbid.Table
		if err == nil {
			more, err = usbid.Tables(object)
		}
		if err != nil {
			c.Log.Warn("the IDs of USB drivers cannot be read, so few of them will be probed", "error", err)
		}
		tables = append(tables, more...)
	}
	add(kernel.ReadELF(c.Guest.Kernel, c.Guest.Vmlinux))
	for _, module := range c.Guest.Modules {
		add(os.ReadFile(module.Path))
	}
	c.Log.Info("USB devices take their IDs from the kernel's drivers", "tables", len(tables))
	return tables
}
