package cli

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"longtail/internal/campaign"
	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/testenv"
)

const markup = `<img src=x onerror=alert(1)></pre><script>alert(1)</script>`

func (p *process) awaitURL() (url string) {
	p.await("an address", func() bool {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(p.stdout.String() + p.stderr.String())
		return url != ""
	})
	return url
}

func (p *process) interrupt() *process {
	p.t.Helper()
	_ = p.Process.Signal(os.Interrupt)
	return p.exits(0)
}

func TestAFocusedRunInABrowser(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	workdir := t.TempDir()
	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--focus", "unix_listen, ipc/sem.c:semctl_setval",
		"--json").start()
	url, b := p.awaitURL(), newBrowser(t)
	b.open(url, "Executions", "Guests")
	act(b, chromedp.Focus(chromedp.CSS("nav a[href='/corpus']")))
	p.await("the page to show both goals entered, and a chart", func() bool {
		return b.eval(
			`document.querySelectorAll("#focus .tag.good").length == 2 && !!document.querySelector("polyline")`) == "true"
	})
	b.checkThemes("overview")
	p.await("a program for the goal", func() bool {
		_, page := ask(t, "GET", url+"/corpus?q=listen", nil)
		_, listing := ask(t, "GET", url+"/api/v1/coverage?of=unix_listen", nil)
		return strings.Contains(page, ".prog") && strings.Contains(listing, `"functions":{"reached":1`)
	})

	// The keyboard keeps its place while the page changes.
	b.follow(chromedp.KeyEvent(kb.Enter), "newest first")
	b.search("listen", "listen")
	if b.eval(`[...document.querySelectorAll("pre")].every((p) => /listen/i.test(p.innerText))`) != "true" {
		t.Error("the search has let other programs through")
	}
	b.checkThemes("corpus")
	b.open(url+"/calls", "The long tail", "it failed")
	b.checkThemes("calls")
	b.search("SETVAL", "semctl$SETVAL")
	b.open(url+"/executions", "survey", "net/unix/af_unix.c:unix_listen")
	b.checkThemes("executions")
	checkExecutions(b)
	b.open(url+"/coverage/", "net/", "The largest unreached code")
	b.checkThemes("directory")
	b.search("unix_listen", "net/unix/af_unix.c:unix_listen")
	b.click("td a", "unix_listen(struct socket")
	b.click(".source > :target ~ .reached a", ".prog · kept")
	program, line := b.copyProgram(), b.eval("location.hash.slice(2)")
	b.checkThemes("source")
	checkFinding(b, url)
	if _, metrics := ask(t, "GET", url+"/metrics",
		nil); !regexp.MustCompile(
		`(?s)longtail_execs_total [1-9].*longtail_focus_lines_reached\{goal="net/unix/af_unix.c:unix_listen"\} [1-9]`).MatchString(metrics) {
		t.Error(metrics)
	}
	t.Run("another site cannot post", func(t *testing.T) { postFromAnotherSite(browser{t, b.tab}, url) })
	// These are more than a browser has connections for, and only the overview renews its content.
	tabs := []browser{b}
	b.open(url, "running")
	for range 7 {
		tab := b.newTab()
		tab.open(url+"/corpus", "running")
		tabs = append(tabs, tab)
	}
	var summary campaign.Summary
	p.interrupt().decode(&summary)
	checkEnd(p, tabs, summary.End)
	t.Run("a line's program reaches it", func(t *testing.T) { checkReaches(t, workdir, program, line) })
	if len(summary.Focus) != 2 || !summary.Focus[0].Entered ||
		slices.Max(slices.Collect(maps.Values(summary.Seeds))) > 0 {
		t.Errorf("%+v, and the seeds %v", summary.Focus, summary.Seeds)
	}
	t.Run("cover", func(t *testing.T) { checkCover(browser{t, b.tab}, workdir) })
}

func postFromAnotherSite(b browser, url string) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// As plain text, this field is valid JSON.
		_, _ = io.WriteString(w,
			`<html><form method=post enctype=text/plain action="`+url+
				`/api/v1/seeds"><input name='{"seeds":[{"text":"getuid()","name":"' value='"}]}'><button>go</button></form>`)
	}))
	defer site.Close()
	b.open(site.URL)
	b.click("button", "cross-origin request")
}

func checkCover(b browser, workdir string) {
	t, out := b.t, b.t.TempDir()
	cover := func(args ...string) *process {
		return longtail(t, append([]string{"cover", "--workdir", workdir}, args...)...)
	}
	var listing report.Listing
	cover("net/unix", "--json", "--html", out+"/html", "--lcov", out+"/run.info").exits(0).decode(&listing)
	output, err := exec.Command("genhtml", "--output-directory", out+"/lcov", out+"/run.info").CombinedOutput()
	if want := fmt.Sprintf("(%d of %d lines)", listing.Lines.Reached, listing.Lines.Total); err != nil ||
		listing.Lines.Reached == 0 || !strings.Contains(string(output), want) {
		t.Errorf("%v: no %q in\n%s", err, want, output)
	}
	b.open("file://"+out+"/html/net/unix/index.html", "af_unix.c")
	b.click("a[href$='af_unix.c.html']", "unix_listen(struct socket")
	b.checkThemes("static")
	line := regexp.MustCompile(`(?m)^\+ +(\d+)`).FindStringSubmatch(cover("unix_listen").exits(0).stdout.String())
	cover("net/unix/af_unix.c:"+line[1]).exits(0, "listen")
	cover("--frontier", "drivers/misc/lkdtm/bugs.c").exits(0, "None of its")
	cover("af_unix.c").exits(0, "LINES REACHED", "unix_listen")
	cover("inode.c").exits(2, "fs/inode.c", "give more of the path")
	cover("--compare", workdir, "net/unix").exits(0, fmt.Sprintf("%s by both, 0 only in", count(listing.Lines.Reached)))
}

func TestADriverGoesFromSourceToReproducer(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	source, err := os.ReadFile("../../examples/notepad/notepad.c")
	if err != nil {
		t.Fatal(err)
	}
	workdir, driver := t.TempDir(), filepath.Dir(writeFile(t, "notepad.c", string(source)+"// "+markup+"\n"))
	var summary campaign.Summary
	longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--module", driver, "--max-crashes", "1", "--json").exits(0,
		"described the driver").decode(&summary)
	crashes, _ := crash.NewStore(workdir).List()
	if left, _ := os.ReadDir(driver); len(left) != 1 || len(crashes) != 1 ||
		crashes[0].Title != "KASAN: slab-out-of-bounds Write in notepad_mark" ||
		!strings.Contains(crashes[0].Read(crash.ReproCFile), "/dev/notepad") ||
		!strings.Contains(crashes[0].Read("report0"), "notepad.c:") {
		t.Fatalf("%v, %+v", left, crashes)
	}
	t.Run("serve", func(t *testing.T) {
		checkServing(t, workdir, "/coverage/modules/"+filepath.Base(driver), crashes[0])
	})
}

func TestADriverWhoseDeviceIsMissingStopsTheRun(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	source, err := os.ReadFile("../../examples/notepad/notepad.c")
	if err != nil {
		t.Fatal(err)
	}
	deviceless := strings.Replace(string(source), "module_misc_device(", "void *const unused = &(", 1)
	driver := filepath.Dir(writeFile(t, "notepad.c", deviceless))
	longtail(t, "fuzz", "--workdir", t.TempDir(), "--vms", "1", "--module", driver, "--max-execs", "100").exits(1,
		"none of the driver's calls works", "cannot open /dev/notepad")
}

func checkServing(t *testing.T, workdir, driver string, found crash.Crash) {
	planted, err := crash.NewStore(workdir).Add(&crash.Report{Title: markup, Text: markup}, markup, 0)
	secret := writeFile(t, "secret", "top secret")
	if err != nil || os.Symlink(secret, planted.Path("link")) != nil ||
		os.Symlink(secret, planted.Path(crash.ReproFile)) != nil {
		t.Fatal(err)
	}
	long := "write(1, &AUTO='" + markup + strings.Repeat("long ", 2000) + "', AUTO)\n"
	longtail(t, "corpus", "import", "--workdir", workdir,
		filepath.Dir(writeFile(t, "p", long))).exits(0)
	p := longtail(t, "serve", "--workdir", workdir).start()
	url, b := p.awaitURL(), newBrowser(t)
	b.open(url+"/crashes", "finished", "--max-crashes", markup, "C and program")
	b.checkThemes("crashes")
	b.click("a[href$='"+found.ID+"']", "C reproducer", "NOTEPAD_MARK", "BUG: KASAN")
	b.checkThemes("crash")
	checkFrames(b)
	b.click(".facts a[href^='/coverage/']", "notepad_resize(struct", markup)
	if b.eval(`document.querySelectorAll(".reached").length > 10`) != "true" {
		t.Error("the module has no coverage")
	}
	b.open(url+"/crashes/"+planted.ID, markup)
	b.open(url+"/corpus?q=%3Cscript%3E", markup, "1 of ")
	b.search(b.eval(`document.querySelector(".program a").innerText`), markup, "1 of ")
	if copied := b.copyProgram(); copied != long {
		t.Errorf("%d of %d bytes were copied", len(copied), len(long))
	}
	b.open(url+"/coverage/?q=%3Cimg+src%3Dx%3E", "<img src=x>")
	b.checkThemes("error")

	up := strings.Repeat("..%2f", 20) + strings.ReplaceAll(secret[1:], "/", "%2f")
	for path, want := range map[string]int{
		"/crashes/" + found.ID + "/repro.c": 200, "/crashes/" + planted.ID: 200,
		"/crashes/" + planted.ID + "/mail.txt": 200, "/api/v1/history": 200,
		"/crashes/" + planted.ID + "/link": 404, "/crashes/" + found.ID + "/" + up: 404, "/crashes/" + up: 404,
		"/corpus/" + up:   404,
		"/coverage/" + up: 404, driver + "/" + up: 404, "/coverage/?q=" + secret: 404, "/assets/" + up: 404,
		"/corpus?q=" + strings.Repeat("a", 3000): 414, "/syscalls?json=1": 503,
		"/coverage/.gitignore": 404, "/coverage/" + up + ".c": 404,
	} {
		if status, answer := ask(t, "GET", url+path, nil); status != want || strings.Contains(answer, "top secret") {
			t.Errorf("%.200s: %d %.200s", path, status, answer)
		}
	}
	p.interrupt()

	longtail(t, "serve", "--workdir", workdir, "--http", "0.0.0.0:0").exits(1, "LONGTAIL_HTTP_TOKEN")
	p = longtail(t, "serve", "--workdir", workdir)
	p.Env = append(p.Env, "LONGTAIL_HTTP_TOKEN=open")
	url = p.start().awaitURL()
	for user, want := range map[string]int{"": 401, "me:shut@": 401, "me:open@": 200} {
		if status, _ := ask(t, "GET", strings.Replace(url, "//", "//"+user, 1)+"/metrics", nil); status != want {
			t.Errorf("%q: %d", user, status)
		}
	}
	p.interrupt()
}
