package cli

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/cover"
)

func (b browser) until(script string) {
	b.t.Helper()
	(&process{t: b.t}).await(script, func() bool { return b.eval(script) == "true" })
}

func checkExecutions(b browser) {
	for _, table := range []string{"activities", "strategies", "areas"} {
		sum := b.eval(`[...document.querySelectorAll("#` + table + ` progress")].reduce((sum, p) => sum + p.value, 0)`)
		if share, _ := strconv.ParseFloat(sum, 64); math.Abs(share-1) > 1e-3 {
			b.t.Errorf("the shares of the %s add up to %s", table, sum)
		}
	}
	if b.eval(`[...document.querySelectorAll("td.wide")].every((cell) => cell.innerText)`) != "true" {
		b.t.Error("a label is not explained")
	}

	b.resize(400)
	defer b.resize(1280)
	const table = `document.querySelector("#strategies").parentNode`
	b.eval(table + ".scrollLeft = 120, " + table + ".focus(), window.before = " + table + ".innerText")
	b.until(table + ".innerText != before")
	if got := b.eval("[" + table + ".scrollLeft, document.activeElement == " + table + "]"); got != "120,true" {
		b.t.Error("the scroll and the focus after a refresh are", got)
	}
}

func checkFinding(b browser, url string) {
	for typed, place := range map[string]string{
		"af_unix.c": "net/unix/af_unix.c", " unix/af_unix.c:68": "net/unix/af_unix.c#L68",
		"./mm/kasan/report.c:20:5": "mm/kasan/report.c#L20",
	} {
		b.open(url + "/coverage/")
		b.search(typed, "#include")
		if got := b.eval("location.href"); got != url+"/coverage/"+place {
			b.t.Errorf("%q leads to %s", typed, got)
		}
	}
	b.open(url+"/coverage/?q=inode.c:9", "Which inode.c?")
	b.click("a[href='/coverage/fs/inode.c#L9']", "#include")
}

// checkFrames follows each frame of a report, among them some in files without KCOV.
func checkFrames(b browser) {
	page := b.eval("location.href")
	var links [][2]string
	list := b.eval(`JSON.stringify([...document.querySelectorAll("#report a")].map((a) => [a.innerText, a.href]))`)
	if err := json.Unmarshal([]byte(list), &links); err != nil || !strings.Contains(list, "mm/kasan/") ||
		!strings.Contains(list, "notepad.c:") {
		b.t.Fatal(list, err)
	}
	for _, link := range links {
		_, line, _ := strings.Cut(link[0], ":")
		if status, page := ask(b.t, "GET", link[1], nil); status != 200 || !strings.Contains(page, `id="L`+line+`"`) {
			b.t.Errorf("%s: %d", link[0], status)
		}
	}
	b.click("#report a[href*='notepad.c']")
	if line := b.eval(`document.querySelector(".source > :target")?.innerText`); !strings.Contains(line, "mark") {
		b.t.Errorf("the frame leads to %q", line)
	}
	b.open(page)
}

func checkEnd(p *process, tabs []browser, end *campaign.End) {
	want := "finished at " + end.Time.UTC().Format(time.DateTime) + " UTC: it was told to stop"
	for _, tab := range tabs {
		// It must stay so once the server has been found gone.
		tab.eval(`(window.realFetch = fetch, window.fetch = (url) => realFetch(url).finally(
			() => (window.asked ||= !url.includes("wait"))), 0)`)
	}
	for _, tab := range tabs {
		tab.until("window.asked")
		if got := tab.eval(`document.getElementById("state").innerText`); !strings.Contains(got, want) {
			p.t.Errorf("a tab says %q, and not %q", got, want)
		}
	}
}

// checkReaches runs a program, and looks for a line of af_unix.c in its trace.
func checkReaches(t *testing.T, workdir, program, line string) {
	view, err := campaign.OpenView(workdir, campaign.KernelChoice{})
	if err != nil {
		t.Fatal(err)
	}
	defer view.Close()
	code, err := view.Coverage()
	if err != nil {
		t.Fatal(err)
	}
	var result runResult
	longtail(t, "run", "--cover", "--json", writeFile(t, "p", program)).exits(0).decode(&result)
	number, _ := strconv.Atoi(line)
	blocks := code.File("net/unix/af_unix.c").Line(number).Blocks
	for _, call := range result.Calls {
		for _, text := range call.Blocks {
			address, _ := strconv.ParseUint(text, 0, 64)
			if block, ok := code.Find(cover.Key(address)); ok && slices.Contains(blocks, int32(block)) {
				return
			}
		}
	}
	t.Errorf("line %s is not reached by\n%s", line, program)
}
