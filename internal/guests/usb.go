package guests

import (
	"os"

	"longtail/internal/kernel"
	"longtail/internal/usbid"
)

// USBTables returns the IDs that the drivers of the kernel and of its modules claim.
func (l *Launcher) USBTables() (tables []usbid.Table) {
	add := func(object []byte, err error) {
		var more []usbid.Table
		if err == nil {
			more, err = usbid.Tables(object)
		}
		if err != nil {
			l.log.Warn("the IDs of USB drivers cannot be read, so few of them will be probed", "error", err)
		}
		tables = append(tables, more...)
	}
	add(kernel.ReadELF(l.Kernel, l.Vmlinux))
	for _, m := range l.Modules {
		add(os.ReadFile(m.Object))
	}
	l.log.Info("USB devices take their IDs from the kernel's drivers", "tables", len(tables))
	return tables
}
