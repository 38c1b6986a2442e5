package crash

import (
	"cmp"
	"fmt"
	"strings"

	"longtail/internal/diag"
)

// Mail returns a report that is ready to send to the maintainers.
func (c Crash) Mail() string {
	var text strings.Builder
	if len(c.Maintainers) > 0 {
		fmt.Fprintf(&text, "To: %s\n", diag.Printable(strings.Join(c.Maintainers, ", ")))
	}
	fmt.Fprintf(&text, "Subject: %s\n\nFuzzing with longtail crashed the kernel.\n\n", c.Title)
	for _, fact := range [][2]string{
		{"Kernel", cmp.Or(c.KernelVersion, "unknown")}, {"Guilty file", c.GuiltyFile}, {"Damaged report", c.Corrupted},
		{"Image", c.Images},
	} {
		if fact[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n", fact[0], diag.Printable(fact[1]))
		}
	}
	fmt.Fprintf(&text, "Unprivileged: %s\n", ExplainUnprivileged(c.Unprivileged))
	if !c.Reproduced {
		text.WriteString("There is no reproducer yet.\n")
	}
	for _, part := range [][2]string{
		{"Report", cmp.Or(c.Read(ReproReportFile), c.Read("report0"))}, {"C reproducer", c.ReproducerFile(ReproCFile)},
		{"Reproducer in syzkaller's form", c.ReproducerFile(ReproFile)}, {"Kernel config", c.Read(ConfigFile)},
	} {
		if part[1] != "" {
			fmt.Fprintf(&text, "\n---- %s ----\n\n%s", part[0], diag.PrintableLines(part[1]))
		}
	}
	return text.String()
}
