package internal

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// mayImport gives the project's packages that each may import, tests apart. Any may import the
// leaves diag, disk, hostdeps and jsonlimit.
var mayImport = map[string][]string{
	"longtail":     {"cli"},
	"peer":         {"campaign", "corpus", "cover", "exchange", "exec", "flatrpc", "kernel", "prog", "side", "syzlang", "vm"},
	"bugs":         {"campaign", "crash", "side", "vm"},
	"mutants":      {"campaign", "descriptions", "exec", "prog", "syzlang", "vm"},
	"side":         {"testenv", "vm"},
	"standalone":   {"campaign", "corpus", "cover", "descriptions", "exec", "kernel", "prog", "syzlang", "vm"},
	"cli":          {"fleet", "broker", "hub", "aim", "patch", "codemap", "report", "executor", "repro", "queue", "attach", "fuzz", "llm", "seed", "web", "bundle", "config", "dialect", "exchange", "flatrpc", "timeouts", "campaign", "corpus", "cover", "crash", "descriptions", "exec", "extract", "generate", "kernel", "native", "prog", "syzlang", "vm"},
	"campaign":     {"aim", "codemap", "report", "repro", "queue", "cover", "llm", "seed", "flatrpc", "timeouts", "corpus", "crash", "exec", "fuzz", "kernel", "native", "prog", "syzlang", "usbid", "vm"},
	"seed":         {"exec", "prog"},
	"llm":          {"prog", "seed"},
	"attach":       {"exchange", "llm", "prog", "seed"},
	"web":          {"campaign", "codemap", "corpus", "crash", "fuzz", "kernel", "queue", "report", "seed"},
	"fuzz":         {"seed", "corpus", "cover", "exec", "prog", "usbid"},
	"native":       {"descriptions", "exec", "executor", "kernel", "prog", "syzlang", "vm"},
	"flatrpc":      {"exec", "prog", "vm"},
	"aim":          {"codemap", "cover"},
	"patch":        {"aim", "codemap", "crash", "kernel", "prog", "report", "repro"},
	"codemap":      {"cover", "kernel"},
	"report":       {"codemap"},
	"bundle":       {"prog"},
	"config":       {},
	"dialect":      {"syzlang"},
	"exchange":     {"corpus", "prog"},
	"timeouts":     {"prog"},
	"exec":         {"prog", "vm"},
	"extract":      {"syzlang"},
	"generate":     {"emit", "extract", "ioctls", "netlink", "syzlang"},
	"ioctls":       {"emit", "extract"},
	"netlink":      {"emit"},
	"emit":         {},
	"syzlang":      {"prog"},
	"testenv":      {"descriptions", "kernel", "prog", "syzlang"},
	"corpus":       {},
	"cover":        {},
	"crash":        {"former", "kernel", "vm"},
	"former":       {},
	"repro":        {"codemap", "cover", "crash", "exec", "executor", "fsck", "kernel", "prog"},
	"queue":        {"crash", "timeouts"},
	"descriptions": {},
	"diag":         {},
	"disk":         {},
	"disktest":     {},
	"fleet":        {"broker", "campaign", "corpus", "crash", "fuzz"},
	"broker":       {},
	"hub":          {"campaign", "corpus", "crash", "fuzz"},
	"executor":     {},
	"hostdeps":     {},
	"internal":     {},
	"jsonlimit":    {},
	"kernel":       {},
	"prog":         {"fsimage", "usbid"},
	"fsimage":      {},
	"fsck":         {"fsimage"},
	"usbid":        {},
	"vm":           {},
}

func TestImportRules(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "longtail/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		name := path.Base(fields[0])
		allowed, listed := mayImport[name]
		if !listed {
			t.Errorf("%s has no rule", fields[0])
		}
		for _, imported := range fields[1:] {
			own := strings.HasPrefix(imported, "longtail/")
			if own && !slices.Contains(append(allowed, "diag", "disk", "hostdeps", "jsonlimit"), path.Base(imported)) || name == "prog" && imported == "os" {
				t.Errorf("%s imports %s", fields[0], imported)
			}
		}
	}
}
