package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"longtail/internal/cover/codemap"
)

// WriteLCOV writes a tracefile, as geninfo(1) describes it. Counts are 0 or 1. Files whose source is not at
// hand, such as generated ones, are left out: genhtml stops at them.
func (c *Coverage) WriteLCOV(out io.Writer, files []*codemap.File) error {
	w := bufio.NewWriter(out)
	for _, file := range files {
		where := c.Locate(file.Path)
		if where == "" || len(file.Lines) == 0 || strings.ContainsAny(where, "\r\n") {
			continue
		}
		listing, named := c.ListFile(file), map[string]bool{}
		fmt.Fprintf(w, "TN:\nSF:%s\n", where)
		var functions Count
		for i, f := range listing.Entries {
			// A name can be defined twice, under different conditions.
			if !named[f.Name] {
				named[f.Name] = true
				functions.add(f.Functions)
				fmt.Fprintf(w, "FN:%d,%s\nFNDA:%d,%s\n", file.Functions[i].Lines[0].Number, f.Name,
					f.Functions.Reached, f.Name)
			}
		}
		fmt.Fprintf(w, "FNF:%d\nFNH:%d\n", functions.Total, functions.Reached)
		for i, line := range file.Lines {
			fmt.Fprintf(w, "DA:%d,%d\n", line.Number, c.Lines(file.Lines[i:i+1]).Reached)
		}
		fmt.Fprintf(w, "LF:%d\nLH:%d\nend_of_record\n", listing.Lines.Total, listing.Lines.Reached)
	}
	return w.Flush()
}
