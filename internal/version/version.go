// Package version says which build of longtail this is.
package version

import (
	"fmt"
	"runtime/debug"
)

// String returns the version and, where the build knows it, the commit.
func String() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	// A version that is no tag ends in its commit, and 'go install' gives no other sign of that.
	text := build.Main.Version
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			text += fmt.Sprintf(" (commit %.12s)", setting.Value)
		}
	}
	return text
}
