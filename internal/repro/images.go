package repro

import (
	"context"
	"fmt"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/fsimage/fsck"
)

// checkImages says, in a line for each, whether the images that a recipe mounts are corrupt.
// Maintainers treat a crash on a sound image as far more urgent.
func checkImages(ctx context.Context, recipe Recipe) string {
	var text strings.Builder
	for _, c := range recipe.calls() {
		name := c.FileSystem()
		if name == "" {
			continue
		}
		switch verdict, checker := fsck.Check(ctx, name, c.Image()); {
		case verdict != fsck.Unchecked:
			fmt.Fprintf(&text, "%s: %s, by %s\n", name, verdict, checker)
		case checker != "":
			fmt.Fprintf(&text, "%s: %s, since %s is not installed or did not finish\n", name, verdict, checker)
		default:
			fmt.Fprintf(&text, "%s: %s, since it has no fsck\n", diag.Printable(name), verdict)
		}
	}
	return text.String()
}
