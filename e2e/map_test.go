package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// drawnColours is a script for the number of colours in the tiles of the data.
const drawnColours = `new Set([...document.querySelectorAll('.leaflet-data-pane canvas.leaflet-tile-loaded')]
	.flatMap(c => [...new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer))])).size`

func TestTheMapShowsTheDataAndWhatChanged(t *testing.T) {
	b := browse(t, runDemo(t))
	b.open("/tasks/2#map=16/55.1330/14.9210") // Mill Pond
	b.awaitText(".notice", "Mass deletion")
	b.await(`%s > 10 && !document.querySelector('.leaflet-data-pane canvas:not(.leaflet-tile-loaded)')`, drawnColours)
	b.clickAt(selected("area-map"), 0.5, 0.5)
	b.awaitText(".leaflet-popup", `Mill Pond way \d+[^]*natural\s+water`)
	if link := evaluate[string](b, selected(".leaflet-popup .object a")+".href"); !strings.HasPrefix(link, "https://www.openstreetmap.org/way/") {
		t.Errorf("the popup leads to %s", link)
	}
	b.inspectFully("map")

	b.press("What changed")
	b.awaitText("#totals", `buildings\s+\d+\s+\d+\s+\d{3}`)
	b.await(`['created', 'modified', 'deleted'].every(tone => document.querySelector('area-map .change.' + tone))`)
	stayed, first := b.stay(), evaluate[string](b, selected("area-map")+".dataset.changes")
	b.await(`%s.dataset.changes !== %q`, selected("area-map"), first)
	stayed()
	b.inspectFully("changes")

	// The link to share shows the same changes for good.
	b.open(strings.TrimPrefix(evaluate[string](b, selected("#share pre")+".innerText"), b.base))
	reshaped := `[...document.querySelectorAll('.changes li')].find(row => row.querySelector('.thumbnail .former'))`
	for !evaluate[bool](b, "!!"+reshaped) {
		b.open(evaluate[string](b, selected("a[rel=next]")+".getAttribute('href')"))
	}
	b.clickAt(reshaped+".querySelector('.on-map')", 0.5, 0.5)
	b.await(`location.hash.startsWith('#map=18/') && %s`, selected("area-map .change.former:not(.dot)"))
	// A click counts even if the changes arrive anew while the button is down.
	x, y := b.pointAt(selected("area-map"), 0.5, 0.5)
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	evaluate[bool](b, `(performance.clearResourceTimings(), !!(`+selected("area-map")+`.dataset.changes += '&offset=0'))`)
	b.await(`performance.getEntriesByType('resource').some(r => r.name.includes('&offset=0&') && performance.now() > r.responseEnd + 200)`)
	b.do(chromedp.MouseEvent("mouseReleased", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.awaitText(".leaflet-popup", `House \d+, changed`)
	b.inspect("change")

	b.withoutScripts()
	b.open("/tasks/2/changes?to=2&theme=buildings")
	b.awaitText("#objects", `deleted way \d+[^]*building\s+house`)
	b.expect("status of 404")
	b.fill("[name=from]", fmt.Sprint(999_999, "\r"))
	b.awaitText(".notice", "has no version 999999")
}
