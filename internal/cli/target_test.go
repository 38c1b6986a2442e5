package cli

import (
	"log/slog"
	"testing"
)

func TestBuiltInCallsGetTheirImages(t *testing.T) {
	target, err := (&app{log: slog.New(slog.DiscardHandler)}).loadTarget(specOf("", defaultArch))
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range target.Syscalls {
		if !call.Attrs.Disabled && !call.CanGenerate() {
			t.Errorf("%s of %s cannot be generated", call.Name, call.Path)
		}
	}
}
