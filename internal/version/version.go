// Package version says which build of longtail this is.
package version

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Number is the release. scripts/release.sh names the packages by it.
const Number = "0.1.0"

// String returns the number and, where the build knows it, the commit.
var String = sync.OnceValue(func() string {
	settings := map[string]string{}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			settings[setting.Key] = setting.Value
		}
	}
	switch commit := settings["vcs.revision"]; {
	case commit == "":
		return Number
	case settings["vcs.modified"] == "true":
		return fmt.Sprintf("%s (commit %.12s, with changes)", Number, commit)
	default:
		return fmt.Sprintf("%s (commit %.12s)", Number, commit)
	}
})
