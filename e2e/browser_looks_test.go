package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// findFlaws lets what is fading in arrive first.
const findFlaws = `Promise.allSettled(document.getAnimations().filter(a => a instanceof CSSTransition).map(a => a.finished))
	.then(() => axe.run({resultTypes: ['violations']})).then(({violations}) => violations
	.map(v => v.id + ': ' + v.nodes[0].html + ' ' + v.nodes[0].failureSummary)
	.concat(document.documentElement.scrollWidth > innerWidth ? ['it scrolls sideways'] : []))`

// appearance is the width of a window and its colour scheme.
type appearance struct {
	width  int64
	scheme string
}

// The last is the one in which a test goes on.
var looks = []appearance{{390, "light"}, {1280, "dark"}, {390, "dark"}, {1280, "light"}}

// inspect holds the page against axe, on a dark phone and a light desk.
func (b *browser) inspect(name string) {
	b.tb.Helper()
	if os.Getenv("FRESHET_TEST_SCREENSHOTS") != "" {
		b.inspectFully(name)
	} else {
		b.inspectIn(name, looks[2:])
	}
}

// inspectFully does so in both sizes and both schemes.
func (b *browser) inspectFully(name string) {
	b.tb.Helper()
	b.inspectIn(name, looks)
}

func (b *browser) inspectIn(name string, looks []appearance) {
	b.tb.Helper()
	folder := os.Getenv("FRESHET_TEST_SCREENSHOTS")
	evaluate[bool](b, b.axe+";true")
	for _, l := range looks {
		b.do(chromedp.EmulateViewport(l.width, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: l.scheme}},
		})
		check(b.tb, err)
		if flaws := evaluate[[]string](b, findFlaws); len(flaws) > 0 {
			b.tb.Errorf("%s, %v: %q", name, l, flaws)
		}
		if folder != "" {
			time.Sleep(time.Second) // a map is drawn again in the new colours
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			check(b.tb, err)
			check(b.tb, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, l.width, l.scheme)), picture, 0o600))
		}
	}
}
