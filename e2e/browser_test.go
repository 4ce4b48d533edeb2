package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"freshet/core/testenv"
)

// browser is a tab of headless Chromium, which can find no host by name. An
// error in its console fails the test, unless it is expected.
type browser struct {
	tb   testing.TB
	ctx  context.Context
	axe  string
	base string

	mu       sync.Mutex
	expected *regexp.Regexp
}

func browse(tb testing.TB, s *server) *browser {
	tb.Helper()
	program := testenv.Program(tb, "chromium")
	axe, err := os.ReadFile(filepath.Join(testenv.Root(), "static/node_modules/axe-core/axe.min.js"))
	if err != nil {
		testenv.Lacks(tb, "the packages that make map installs with npm")
	}
	ctx, stopProgram := chromedp.NewExecAllocator(context.WithoutCancel(tb.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{tb: tb, ctx: ctx, axe: string(axe), base: s.url}
	console, watching := chromedp.Console(ctx), sync.WaitGroup{}
	watching.Go(func() {
		for m, err := range console {
			if err == nil && (m.Type == "error" || m.IsException()) && !b.expects(m.Text) {
				tb.Errorf("the console shows: %s (%s)", m.Text, m.URL)
			}
		}
	})
	tb.Cleanup(func() { closeTab(); stopProgram(); watching.Wait() })
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

// expect lets the console show errors that match.
func (b *browser) expect(pattern string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = regexp.MustCompile(pattern)
}

func (b *browser) expects(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.expected != nil && b.expected.MatchString(text)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	check(b.tb, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *browser, script string) T {
	b.tb.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	check(b.tb, err)
	return value
}

func (b *browser) open(path string) {
	b.tb.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// await waits until an expression is true, on whatever page has loaded by then.
func (b *browser) await(format string, args ...any) {
	b.tb.Helper()
	condition := fmt.Sprintf(format, args...)
	testenv.Eventually(b.tb, func() string {
		script := fmt.Sprintf(`document.readyState === 'complete' && (%s) ? '' : 'the page shows: ' + document.body.innerText`, condition)
		complaint, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
		if complaint != "" || err != nil {
			time.Sleep(50 * time.Millisecond)
		}
		return testenv.Unless(complaint == "" && err == nil, "want %s; %s %v", condition, complaint, err)
	})
}

// awaitText waits for the text of an element to match a pattern.
func (b *browser) awaitText(selector, pattern string) {
	b.tb.Helper()
	b.await(`new RegExp(%q).test(document.querySelector(%q)?.innerText ?? '')`, pattern, selector)
}

// clickAt clicks with the mouse at a share of an element's width and height.
func (b *browser) clickAt(element string, across, down float64) {
	b.tb.Helper()
	b.do(chromedp.MouseClickXY(b.pointAt(element, across, down)))
}

// pointAt moves the mouse to a share of an element's width and height.
func (b *browser) pointAt(element string, across, down float64) (x, y float64) {
	b.tb.Helper()
	b.await(`%s`, element)
	at := evaluate[[2]float64](b, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: 'nearest'})
		const box = e.getBoundingClientRect()
		return [box.x + %v * box.width, box.y + %v * box.height]
	})(%s)`, across, down, element))
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	return at[0], at[1]
}

func selected(selector string) string { return fmt.Sprintf(`document.querySelector(%q)`, selector) }

// press clicks the last button or link whose text starts with a label.
func (b *browser) press(label string) {
	b.tb.Helper()
	b.clickAt(fmt.Sprintf(`[...document.querySelectorAll('a, button')].findLast(e => e.innerText.startsWith(%q))`, label), 0.5, 0.5)
}

// follow opens the last link whose text starts with a label. A click could miss one in a list that is growing.
func (b *browser) follow(label string) {
	b.tb.Helper()
	link := fmt.Sprintf(`[...document.links].findLast(e => e.innerText.startsWith(%q))`, label)
	b.await(`%s`, link)
	b.open(evaluate[string](b, link+".getAttribute('href')"))
}

// withoutScripts stops the pages' own scripts. Those of the test still run.
func (b *browser) withoutScripts() {
	b.tb.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	check(b.tb, err)
}

func (b *browser) fill(selector, text string) {
	b.tb.Helper()
	b.await(`(e => (e?.focus(), e?.select?.(), e))(%s)`, selected(selector))
	b.do(chromedp.KeyEvent(text))
}

// onAPhone runs some steps in a narrow window.
func (b *browser) onAPhone(steps func()) {
	b.tb.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	steps()
	b.do(chromedp.EmulateViewport(1280, 800))
}

// stay returns a check that the page has not been loaded again since.
func (b *browser) stay() (mustHaveStayed func()) {
	b.awaitText("#connection", "^Live")
	evaluate[bool](b, `window.stayed = true`)
	return func() {
		if b.tb.Helper(); !evaluate[bool](b, `window.stayed === true`) {
			b.tb.Error("the page was loaded again")
		}
	}
}
