package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a tab of Chromium. It fails its test if a page throws, or loads anything from off this machine.
type browser struct {
	t   *testing.T
	tab context.Context
}

func newBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("the dashboard's tests need chromium, which 'make test' installs")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	allocator, quit := chromedp.NewExecAllocator(ctx, options...)
	var faults sync.Map
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults.Store(e.ExceptionDetails.Text, true)
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; !strings.HasPrefix(url, "http://127.0.0.1:") &&
				!strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "file:") {
				faults.Store("a page asked for "+url, true)
			}
		}
	}))
	t.Cleanup(func() {
		for fault := range faults.Range {
			t.Error(fault)
		}
		closeTab()
		quit()
		stop()
	})
	return browser{t, tab}
}

func act[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b browser) eval(script string) string {
	b.t.Helper()
	return act(b, chromedp.Evaluate[string]("String("+script+")"))
}

// follow takes an action that leads to another page, and expects texts there.
func (b browser) follow(action chromedp.Action[chromedp.Void], texts ...string) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.tab, action)
	if err != nil {
		b.t.Fatal(err)
	}
	shown := b.eval("document.body.innerText")
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			b.t.Errorf("%s has no %q in\n%.3000s", response.URL, text, shown)
		}
	}
	if b.eval(
		"document.querySelector('main img, main script') || document.documentElement.scrollWidth > innerWidth") != "false" {
		b.t.Errorf("%s has live markup in it, or is wider than the window", response.URL)
	}
}

func (b browser) open(url string, texts ...string) {
	b.t.Helper()
	b.follow(chromedp.Navigate(url), texts...)
}

func (b browser) click(selector string, texts ...string) {
	b.t.Helper()
	b.follow(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).click()", selector)), texts...)
}

// search uses only the keyboard. KeyEvent would type the slash whatever the page says to it.
func (b browser) search(words string, texts ...string) {
	b.t.Helper()
	if _, err := chromedp.Call(b.tab, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}); err != nil {
		b.t.Fatal(err)
	}
	b.follow(chromedp.KeyEvent(words+kb.Enter), texts...)
}

// checkThemes also saves the page in both, if SCREENSHOT_DIR is set.
func (b browser) checkThemes(name string) {
	b.t.Helper()
	colours := map[string]bool{}
	for _, theme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
		}
		if _, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		colours[b.eval("getComputedStyle(document.body).backgroundColor")] = true
		if dir := os.Getenv("SCREENSHOT_DIR"); dir != "" {
			if err := os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), act(b, chromedp.CaptureScreenshot()),
				0o644); err != nil {
				b.t.Error(err)
			}
		}
	}
	if len(colours) != 2 {
		b.t.Errorf("%s looks the same in light and dark", name)
	}
}

func (b browser) newTab() browser {
	tab, closeTab := chromedp.NewContext(b.tab)
	b.t.Cleanup(closeTab)
	return browser{b.t, tab}
}

// copyProgram presses the first Copy button with the keyboard, and returns what a paste then gives.
func (b browser) copyProgram() string {
	b.t.Helper()
	act(b, chromedp.Focus(chromedp.CSS("button.copy")))
	act(b, chromedp.KeyEvent(kb.Enter))
	b.eval(`document.body.appendChild(document.createElement("textarea")).focus()`)
	paste := input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}}
	if _, err := chromedp.Call(b.tab, input.DispatchKeyEvent, paste); err != nil {
		b.t.Fatal(err)
	}
	return b.eval(`document.querySelector("textarea").value`)
}

func (b browser) resize(width int64) {
	size := emulation.SetDeviceMetricsOverrideParams{Width: width, Height: 800}
	if _, err := chromedp.Call(b.tab, emulation.SetDeviceMetricsOverride, size); err != nil {
		b.t.Fatal(err)
	}
}
