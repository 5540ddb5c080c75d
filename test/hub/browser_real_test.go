//go:build real

package hub_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in")

// browser is a real Chromium. A script's error, or a request to anywhere but the hub, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, hub *sandbox.Hub) *browser {
	home := testenv.ScratchHome(t)
	ctx, closeProgram := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.UserDataDir(home), chromedp.Env("HOME="+home, testenv.Tag(home)))...)
	t.Cleanup(closeProgram)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(closeTab)
	testenv.Must(t, chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the page threw %v", event.ExceptionDetails)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, hub.URL()) {
				t.Errorf("the page asked for %s", event.Request.URL)
			}
		}
	}))
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(hub.URL()))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	testenv.Must(b.t, chromedp.Do(ctx, actions...))
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	testenv.Must(b.t, err)
	return value
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.sees(selector+":not(:disabled)", "")
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) enter(selector, keys string) {
	b.t.Helper()
	evaluate[string](b, `document.querySelector(%q).value = ""`, selector)
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// sees waits until the first element that matches is visible, and shows every text.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		shown := evaluate[[]string](b, `[document.querySelector(%q)].filter(e => e?.checkVisibility()).map(e => e.innerText ?? "")`, selector)
		for _, text := range texts {
			if len(shown) == 0 || !strings.Contains(shown[0], text) {
				return fmt.Errorf("%s shows %q, without %q", selector, shown, text)
			}
		}
		return nil
	})
}

// look checks that the page fits a phone and a desktop, and saves pictures if asked.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 380}, {"dark", "dark", 1200}, {"wide", "light", 1200}} {
		b.do(chromedp.EmulateViewport(view.width, 500))
		scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme})
		testenv.Must(b.t, err)
		if width := evaluate[int64](b, `document.documentElement.scrollWidth`); width > view.width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", name, width, view.width)
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			testenv.Must(b.t, err)
			testenv.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), picture, 0o644))
		}
	}
}
