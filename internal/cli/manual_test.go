package cli

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func pagesOf(patterns ...string) (pages []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob("../../" + pattern)
		for _, path := range found {
			pages = append(pages, strings.TrimPrefix(path, "../../"))
		}
	}
	return pages
}

var allPages = pagesOf("*.md", "docs/*.md", "docs/guides/*.md")

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for _, page := range allPages {
		for _, link := range allMatches(`\]\(([^:)]+)\)`, readDoc(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			isHeading := func(heading string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			}
			if !exists("../../"+target) ||
				anchor != "" && !slices.ContainsFunc(allMatches(`(?m)^#+ (.*)`, readDoc(t, target)), isHeading) {
				t.Errorf("%s: %s", page, link)
			}
		}
	}
}

func TestTheManualsCommandsHaveTheirFlags(t *testing.T) {
	for _, page := range allPages {
		for _, line := range allMatches(`(?m)(?:^    |\$\()longtail ([a-z][^#|"()\n]*)`, readDoc(t, page)) {
			root := new(app).rootCommand()
			root.InitDefaultCompletionCmd()
			cmd, _, err := root.Find(strings.Fields(line))
			if err != nil {
				t.Errorf("%s: %s: %v", page, line, err)
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, name := range allMatches(` --([\w-]+)`, line) {
				if cmd.Flag(name) == nil {
					t.Errorf("%s: %s has no --%s", page, cmd.Name(), name)
				}
			}
		}
	}
}

// runElsewhere gives what runs each command that TestDrillGuides leaves out.
var runElsewhere = map[string]string{
	"make test": ".ci/run", "longtail bisect": "TestDrillBisection", "llama-server": "TestARealModelWritesSeeds",
	"longtail fleet serve --workdir fleet --listen": "TestDrillAFleetOutlastsKillsAndAPartition",
}

var (
	runsOn    = regexp.MustCompile(`^longtail (serve|fleet (serve|join))`)
	exitsWith = regexp.MustCompile(`exits with (\d)`)
)

// scriptOf turns a page's commands into one script. Those that run until Ctrl-C go to the background.
func scriptOf(page string) string {
	text := "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
	for _, line := range allMatches(`(?m)^    (\S.*)`, page) {
		command, _, _ := strings.Cut(line, " # ")
		for prefix := range runElsewhere {
			if strings.HasPrefix(command, prefix) {
				command = "true"
			}
		}
		if status := exitsWith.FindStringSubmatch(line); status != nil {
			command = "status=0; " + command + " || status=$?; ((status == " + status[1] + "))"
		} else if runsOn.MatchString(command) {
			command += " & sleep 5; kill -0 $!"
		}
		text += "echo \"+ $SECONDS s: \"'" + strings.ReplaceAll(line, "'", "") + "'\n" + command + "\n"
	}
	return text
}

// guideFiles makes what the guides take for the reader's own, beside a clone of the project.
const guideFiles = `git clone -q "$PROJECT" .
	ln -s "$SOURCE" ~/linux; ln -s "$OBJECTS" ~/build
	mkdir -p ~/Downloads/bug; cp "$REPRODUCER" ~/Downloads/bug; xz -0 <"$PLANTED" >~/Downloads/bug/bzImage.xz
	cp "$SERIES" series.mbox; cp "$DIFF" fix.diff; cp "$CONFIG" manager.cfg
`

const shortRuns = `$([[ $* == *--max-crashes* ]] || echo --max-execs 500)`

// TestDrillGuides runs the pages as they are written, but for a limit on the runs that wait for no crash.
func TestDrillGuides(t *testing.T) {
	needDrills(t)
	built, diff := testenv.Kernel(t, false), diffOf(t, "kernel/sys.c", `s/mask & S_IRWXUGO/mask \& 0777/`)
	project, _ := filepath.Abs("../..")
	cache, _ := os.UserCacheDir()
	modules, _ := exec.Command("go", "env", "GOPATH").Output()
	config := writeConfig(t, object{
		"workdir": "workdir", "syzkaller": testenv.SyzkallerDir(t), "procs": 2,
		"enable_syscalls": []string{"pipe2", "read", "write"}, "vm": object{"kernel": built.Image},
	})
	serveModel(t)
	for _, page := range pagesOf("README.md", "docs/guides/*.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Log(script(t, t.TempDir(), guideFiles+scriptOf(readDoc(t, page)),
				onPath(t, shortRuns), "ARGS=--accel tcg --max-execs 100", "HOME="+t.TempDir(),
				"XDG_CACHE_HOME="+cache, "GOPATH="+strings.TrimSpace(string(modules)), "GOBIN="+t.TempDir(),
				"PROJECT="+project, "SOURCE="+built.Source, "OBJECTS="+built.Objects, "CONFIG="+config,
				"PLANTED="+testenv.Kernel(t, true).Image, "REPRODUCER="+keyFile(t, "0x7a3f19c4d2e8b605"),
				"DIFF="+writeFile(t, "diff", diff), "SERIES="+writeFile(t, "mbox", mailOf("1/1", "Spell it out", diff))))
		})
	}
}

// serveModel stands in for the guide's server, at its address.
func serveModel(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"choices": [{"message": {"content": "accept4(-1, 0, 0, 0)"}, "finish_reason": "stop"}]}`))
	}))
	server.Listener.Close()
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
}
