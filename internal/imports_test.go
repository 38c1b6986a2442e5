package internal

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// mayImport gives the project's packages that each may import, tests apart. Any may import the leaves.
var mayImport = map[string]string{
	"bugs":    "campaign crash side vm",
	"side":    "qemu testenv",
	"profile": "kernel",
	"mutants": "descriptions exec guests prog qemu strategy syzlang",
	"peer": "calls campaign corpus cover exchange exec flatrpc guests kernel prog qemu side syzlang vm " +
		"wire",
	"standalone":   "corpus cover exec guests kernel prog qemu target",
	"intree":       "campaign prog side target",
	"longtail":     "cli",
	"descriptions": "",
	"executor":     "",
	"internal":     "",
	"aim":          "codemap corpus cover exec feedback pool prog report schedule strategy",
	"bundle":       "prog",
	"calls":        "exec prog syzlang",
	"campaign": "aim calls codemap corpus crash exec fuzz guests intake kernel llm native prog qemu queue " +
		"report repro seed stats strategy timeouts",
	"cli": "aim attach bisect broker bundle calls campaign codemap config corpus cover crash descriptions " +
		"doctor exchange exec executor extract flatrpc fleet fuzz generate guests hub intake judge kernel " +
		"llm module native patch prog qemu queue report repro seed shell ssh stored syzlang target web",
	"config":    "",
	"corpus":    "",
	"exchange":  "corpus prog",
	"cover":     "",
	"codemap":   "cover kernel",
	"report":    "codemap",
	"crash":     "former kernel vm",
	"former":    "",
	"ctoken":    "",
	"diag":      "",
	"disk":      "",
	"doctor":    "guests kernel native qemu",
	"disktest":  "",
	"exec":      "prog vm",
	"flatrpc":   "exec prog qemu ssh vm wire",
	"wire":      "",
	"native":    "descriptions exec executor kernel prog qemu syzlang vm",
	"fleet":     "broker campaign corpus cover crash fuzz pool stats",
	"broker":    "",
	"fsimage":   "",
	"fsck":      "fsimage",
	"fuzz":      "corpus cover exec feedback pool prog schedule stats strategy triage",
	"feedback":  "cover exec prog",
	"fuzztest":  "corpus exec fuzz prog strategy syzlang",
	"pool":      "corpus cover exec prog",
	"schedule":  "cover exec pool prog",
	"stats":     "exec prog",
	"strategy":  "exec feedback pool prog schedule",
	"triage":    "corpus cover exec feedback pool prog schedule",
	"guests":    "codemap corpus cover crash exec flatrpc kernel native prog qemu queue repro ssh usbid vm",
	"gcpace":    "",
	"git":       "",
	"hostdeps":  "",
	"hub":       "campaign corpus crash fuzz",
	"jsonlimit": "",
	"kernel":    "",
	"module":    "calls campaign extract generate guests kernel prog report repro target",
	"patch":     "aim campaign codemap crash guests kernel prog report repro",
	"prog":      "fsimage usbid",
	"repro":     "codemap cover crash exchange exec executor fsck kernel prog",
	"judge":     "crash guests kernel native prog queue repro",
	"shell":     "crash guests kernel native",
	"bisect":    "crash guests judge kernel prog repro",
	"version":   "",
	"queue":     "corpus crash timeouts",
	"seed":      "exec feedback pool prog schedule stats strategy",
	"attach":    "exchange llm prog seed",
	"intake":    "calls corpus exec fuzz llm prog seed",
	"llm":       "prog seed",
	"stored":    "corpus fuzz prog seed",
	"syzlang":   "prog",
	"dialect":   "syzlang",
	"extract":   "syzlang",
	"generate":  "emit extract ioctls netlink syzlang",
	"emit":      "",
	"ioctls":    "emit extract",
	"netlink":   "emit",
	"target":    "bundle descriptions dialect prog syzlang",
	"testenv":   "descriptions exec kernel prog syzlang",
	"timeouts":  "prog",
	"usbid":     "",
	"vm":        "",
	"qemu":      "vm",
	"ssh":       "vm",
	"web":       "campaign codemap corpus crash intake kernel queue report seed stats strategy",
}

var leaves = []string{"ctoken", "diag", "disk", "gcpace", "git", "hostdeps", "jsonlimit", "version"}

// mustNotReach gives what a package may not depend on, even through others.
var mustNotReach = map[string]string{
	"fuzz":     "aim seed campaign guests qemu ssh",
	"feedback": "pool schedule strategy triage stats corpus",
	"schedule": "strategy triage stats",
	"strategy": "triage stats fuzz guests",
	"triage":   "strategy stats",
	"stats":    "feedback pool schedule strategy triage",
	"aim":      "fuzz triage",
	"seed":     "fuzz triage",
	"qemu":     "exec ssh",
	"ssh":      "exec qemu",
	"guests":   "fuzz campaign",
	"campaign": "patch module judge web cli",
}

func TestImportRules(t *testing.T) {
	listing, err := exec.Command("go",
		"list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "longtail/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(line, ";")
		name := path.Base(fields[0])
		allowed, listed := mayImport[name]
		if !listed {
			t.Errorf("%s has no rule", fields[0])
		}
		for _, imported := range ownPackages(fields[1]) {
			if !slices.Contains(append(strings.Fields(allowed), leaves...), imported) {
				t.Errorf("%s imports %s", fields[0], imported)
			}
		}
		for _, reached := range ownPackages(fields[2]) {
			if slices.Contains(strings.Fields(mustNotReach[name]), reached) {
				t.Errorf("%s depends on %s", fields[0], reached)
			}
		}
		if name == "prog" && slices.Contains(strings.Fields(fields[1]), "os") {
			t.Error("prog imports os")
		}
		if name != "cli" && strings.Contains(fields[1], "spf13") {
			t.Errorf("%s knows of flags", fields[0])
		}
	}
}

func ownPackages(paths string) (names []string) {
	for each := range strings.FieldsSeq(paths) {
		if strings.HasPrefix(each, "longtail/") {
			names = append(names, path.Base(each))
		}
	}
	return names
}
