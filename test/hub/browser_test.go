//go:build real

package hub_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in")

// browser is a tab of a real Chromium. A script's error, or a request to anywhere but the page's own address, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

// openBrowser shows the page at url, signed out.
func openBrowser(t *testing.T, url string) *browser {
	home := testenv.ScratchHome(t)
	ctx, closeProgram := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.UserDataDir(home), chromedp.Env("HOME="+home, testenv.Tag(home)))...)
	t.Cleanup(closeProgram)
	return (&browser{t, ctx, url}).newTab(chromedp.WithErrorf(func(string, ...any) {}))
}

// signedIn shows the page at url to the operator.
func signedIn(t *testing.T, url string) *browser {
	b := openBrowser(t, url)
	b.enter("#token", sandbox.OperatorToken+"\r")
	b.sees("#link", "Live")
	return b
}

func (b *browser) newTab(options ...chromedp.ContextOption) *browser {
	ctx, closeTab := chromedp.NewContext(b.ctx, options...)
	b.t.Cleanup(closeTab)
	testenv.Must(b.t, chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			b.t.Errorf("the page threw %v", event.ExceptionDetails)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, b.url) {
				b.t.Errorf("the page asked for %s", event.Request.URL)
			}
		}
	}))
	tab := &browser{b.t, ctx, b.url}
	tab.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(b.url+"/"))
	return tab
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

// run is for a script that has no value.
func (b *browser) run(format string, args ...any) {
	b.t.Helper()
	evaluate[bool](b, format+"; true", args...)
}

// click waits until a pointer could reach an enabled element, and clicks it. One script does both, since the page moves as the fleet changes.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.until(`[document.querySelector(%q)].some(element => {
		if (!element?.checkVisibility() || element.disabled) return false;
		element.scrollIntoView({block: "nearest"});
		const [box] = element.getClientRects();
		if (!element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		element.focus();
		element.click();
		return true;
	})`, selector)
}

// confirm clicks a button that opens the dialog, and says yes.
func (b *browser) confirm(selector string) {
	b.t.Helper()
	b.click(selector)
	b.click("#confirm-yes")
}

func (b *browser) enter(selector, keys string) {
	b.t.Helper()
	b.sees(selector, "")
	b.run(`document.querySelector(%q).value = ""`, selector)
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// press presses a key, with the text that it types, as a keyboard does: a page that handles the key going down prevents the typing.
func (b *browser) press(key, text string) {
	b.t.Helper()
	for _, event := range []input.DispatchKeyEventParams{{Type: "keyDown", Key: key, Text: text}, {Type: "keyUp", Key: key}} {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
		testenv.Must(b.t, err)
	}
}

// search waits until the list is that of those words.
func (b *browser) search(words string) {
	b.t.Helper()
	b.enter("#filter", words)
	b.sees("#link", "Live")
}

// open goes to a guest's view by its address.
func (b *browser) open(id string) {
	b.t.Helper()
	b.run(`location.hash = "guest=%s"`, id)
	b.sees("#detail h1", id)
}

// row selects a guest's row in the fleet view.
func row(id string) string { return fmt.Sprintf(`.guests tr[data-key=%q]`, id) }

// shown is the text of each visible element that matches.
func (b *browser) shown(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent)`, selector)
}

// sees waits until the first visible element that matches shows every text.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		shown := b.shown(selector)
		for _, text := range texts {
			if len(shown) == 0 || !strings.Contains(shown[0], text) {
				return fmt.Errorf("%s shows %q, without %q, in:\n%.1500q", selector, shown, text, b.shown("body")[0])
			}
		}
		return nil
	})
}

// lacks fails the test if a visible element that matches shows text now. Any element shows "".
func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	for _, shown := range b.shown(selector) {
		if strings.Contains(shown, text) {
			b.t.Errorf("%s shows %q", selector, shown)
		}
	}
}

// hasInSight waits until an element is wholly in the window with nothing over it. It does not scroll.
func (b *browser) hasInSight(selector string) {
	b.t.Helper()
	b.until(`[document.querySelector(%q)].some(element => {
		const box = element?.getBoundingClientRect();
		return box && [box.top + 2, box.bottom - 2].every(y => element.contains(document.elementFromPoint(box.x + box.width / 2, y)));
	})`, selector)
}

// step runs a subtest in this tab, from the unfiltered list of guests.
func (b *browser) step(name string, run func(t *testing.T, b *browser)) {
	b.t.Run(name, func(t *testing.T) {
		tab := &browser{t, b.ctx, b.url}
		tab.do(chromedp.EmulateViewport(1200, 800))
		tab.run(`document.querySelector("#confirm").close()`)
		tab.click(".brand")
		run(t, tab)
	})
}

// until waits for an expression to be true.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		if !evaluate[bool](b, "Boolean("+format+")", args...) {
			return fmt.Errorf("not so: %s, in:\n%.1500q", fmt.Sprintf(format, args...), b.shown("body")[0])
		}
		return nil
	})
}

// checkLayout checks that the page fits the narrowest phone and a desktop, and that each control has a name. It saves pictures if asked.
func (b *browser) checkLayout(name string) {
	b.t.Helper()
	for _, width := range []int64{320, 1200} {
		b.do(chromedp.EmulateViewport(width, 800))
		if needed := evaluate[int64](b, `document.documentElement.scrollWidth`); needed > width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", name, needed, width)
		}
		for _, scheme := range []string{"dark", "light"} {
			if *screenshots != "" {
				b.photograph(fmt.Sprintf("%s-%d-%s.png", name, width, scheme), scheme, width)
			}
		}
	}
	tree, err := chromedp.Call(b.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
	testenv.Must(b.t, err)
	for _, node := range tree.Nodes {
		if node.Ignored || node.Role == nil {
			continue
		}
		role := strings.Trim(string(node.Role.Value), `"`)
		if slices.Contains([]string{"button", "link", "checkbox", "searchbox", "image"}, role) && (node.Name == nil || string(node.Name.Value) == `""`) {
			b.t.Errorf("%s has a %s with no name for a screen reader", name, role)
		}
	}
}

func (b *browser) photograph(file, scheme string, width int64) {
	b.t.Helper()
	const maxHeight = 2000
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	testenv.Must(b.t, err)
	b.do(chromedp.EmulateViewport(width, min(maxHeight, evaluate[int64](b, `document.body.scrollHeight`))))
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	testenv.Must(b.t, err)
	testenv.Must(b.t, os.WriteFile(filepath.Join(*screenshots, file), picture, 0o644))
	b.do(chromedp.EmulateViewport(width, 800))
}
