package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/demo/standin"
)

// It would show in the console, whether it ran or the policy stopped it.
const markup = `<img src=x onerror=alert(1)>`

func runDemo(t *testing.T) *server {
	t.Parallel()
	return launch(t, newUpstream(t), []string{"demo", "--listen", "127.0.0.1:0"}, "TMPDIR="+t.TempDir())
}

func TestADrawnPolygonBecomesAFile(t *testing.T) {
	s := runDemo(t)
	b := browse(t, s)
	b.open("/tasks/new")
	b.fill("#q", "town")
	b.press("Generated Town")
	b.awaitText("#estimate", "Source: Generated Town")
	b.await(`%s`, selected("#editor .area"))
	b.press("Draw a polygon")
	for _, corner := range [][2]float64{{0.4, 0.3}, {0.6, 0.35}, {0.55, 0.7}, {0.42, 0.6}} {
		b.clickAt(selected("#editor"), corner[0], corner[1])
	}
	b.press("Add task")
	b.awaitText("#hint", "Finish the drawing")
	b.clickAt(selected("#editor"), 0.4, 0.3)
	b.await(`coverage.value.startsWith('POLYGON') && estimate.ariaBusy === 'false'`)
	drawn := evaluate[string](b, `coverage.value`)

	b.expect("status of 400")
	b.fill("#name", "my town")
	b.press("Add task")
	b.awaitText("#name-help", "may hold only")
	b.await(`coverage.value === %q && %s`, drawn, selected("#editor .area"))
	b.inspect("task-form")
	b.fill("#name", "drawn")
	b.fill("#updateInterval", "2\r")
	b.awaitText("#stats", "ready")
	stayed := b.stay()
	b.awaitText("#stats", "version [3-9]")
	stayed()
	b.inspect("task")

	b.press("Pause")
	b.awaitText("#stats", "paused")
	file := download(t, evaluate[string](b, selected("a.primary")+".href"))
	osmium(t, "check-refs", file)
	if ways := strings.TrimSpace(osmium(t, "fileinfo", "-e", "-g", "data.count.ways", file)); len(ways) != 4 {
		t.Errorf("the file has %s ways, and should have a part of the town's 14,000", ways)
	}
	mustMatch(t, "the file, cut to the polygon again", file, freshetCut(t, file, drawn))

	b.open("/tasks")
	b.await(`document.querySelectorAll('area-map .area').length === 4 && %s`, selected("area-map .countries"))
	long := decode[task](t, call(t, http.MethodPost, s.url+"/api/tasks", url.Values{"name": {strings.Repeat("W", 100)}, "coverage": {drawn}, "paused": {"true"}}))
	b.await(`(e => (e?.focus(), e))(%s)`, selected("#task-5 a"))
	b.inspect("tasks")
	call(t, http.MethodDelete, s.taskURL(long), nil)
	b.await(`document.activeElement === %s`, selected("#task-4 a"))
}

func TestDeploymentsStrandAndRecoverOnThePage(t *testing.T) {
	b := browse(t, runDemo(t))
	b.open("/")
	b.awaitText("h1", "Everything is fresh")
	b.awaitText("#stats", "3 ready")
	b.awaitText(".demo", "generated")
	b.inspect("overview")
	b.press("Switch it off")
	b.awaitText("h1", "Ledger")
	stayed := b.stay()
	b.fill("[name=q]", "half typed")
	b.awaitText("#destinations", "paused")
	b.awaitText("#stats", `Stranded\s+[2-9]`)
	b.await(`document.activeElement.value === 'half typed'`)
	stayed()
	b.inspect("ledger-failing")
	b.onAPhone(func() {
		b.awaitText("#destinations", "does not exist")
		b.fill("[name=q]", evaluate[string](b, selected("#deployments td a")+".innerText")+"\r")
		b.await(`location.search && document.querySelectorAll('#deployments td a').length === 1 && scrollY > 0 && search.getBoundingClientRect().bottom < innerHeight`)
	})

	b.open("/deployments?state=stranded")
	b.follow("baf")
	b.awaitText("#timeline", "Waiting for the deployment topic[^]*does not exist")
	b.inspect("deployment")
	stranded := evaluate[string](b, `location.pathname`)
	b.open("/")
	b.awaitText("h1", "needs? attention")
	b.inspect("overview-failing")
	b.follow("The destination deployment is paused")
	b.awaitText("h1", "Destination deployment")
	b.press("Try again now")
	b.awaitText("#outcome", "still fails")
	b.inspect("destination")
	b.open("/problems")
	b.inspect("problems")

	b.press("Switch it on")
	b.awaitText("#stats", `Stranded\s+0`)
	b.open(stranded)
	b.awaitText("#timeline", "Sent to the deployment topic[^]*Published")
}

func TestASyncRunsToItsEndWithNoReload(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := writeModel(t, s.inbox, 1000)
	named("m/"+markup).write(t, s.inbox)
	named("m/"+markup+"/in the way").write(t, s.synced)
	b := browse(t, s.server)
	for _, page := range []string{"", "tasks", "syncs", "deployments", "docs"} {
		b.open("/" + page)
		b.inspect("empty-" + page)
	}
	b.open("/syncs/new")
	b.press("m/")
	b.awaitText(".folder", "<img src=x")
	b.inspect("sync-form")
	b.press("Start sync")
	b.awaitText("#failures", "<img src=x")
	b.awaitText("#progress", "Failed")
	b.inspect("sync-failing")
	if csv := string(get(t, evaluate[string](b, selected("#failures .button")+".href"))); !strings.Contains(csv, "\nm/"+markup+",") {
		t.Errorf("the export is %q", csv)
	}

	stayed := b.stay()
	check(t, os.RemoveAll(filepath.Join(s.synced, "m", markup)))
	call(t, http.MethodPost, s.url+"/api"+evaluate[string](b, `location.pathname`)+"/retry", nil)
	b.awaitText("#progress", `Completed\s+100%`)
	stayed()
	want["m/"+markup] = "m/" + markup
	s.mustHold(want)
	b.inspect("sync")
	b.open("/syncs")
	b.inspect("syncs")
}

func TestADryRunFromTheFormBecomesANightlyMirror(t *testing.T) {
	t.Parallel()
	other, elsewhere := t.TempDir(), t.TempDir()
	s := openSite(t, nil, map[string]string{"other": folderURL(other), "elsewhere": folderURL(elsewhere)})
	named("town/sibling", "town /meant", "town /a.bak").write(t, other)
	named("town /extra").write(t, elsewhere)
	b := browse(t, s.server)
	choose := func(selector, value string) {
		b.await(`(e => e && (e.value = %q, e.dispatchEvent(new Event('change'))))(%s)`, value, selected(selector))
	}
	b.open("/syncs/new")
	choose("#destination", "elsewhere")
	choose("#mirror", "true")
	b.fill("#exclude", "*.bak")
	b.fill("#maxDelete", "1")
	choose("#source", "other")
	b.press("town /")
	b.awaitText(".folder", "meant")
	b.press("Dry run")
	b.awaitText("#progress", "Completed")
	b.awaitText("#copy", "town /meant")
	b.awaitText("#delete", "town /extra")
	b.awaitText("#parts", `Exclude\s+\*\.bak`)
	b.inspect("sync-dry-run")
	b.press("Run for real")
	b.awaitText("#delete", `Not in the source[^]*Yes`)
	b.awaitText("#progress", "Completed")
	readTree(t, elsewhere).mustEqual(t, named("town /meant"))

	b.follow("Save or schedule")
	b.fill("#name", markup)
	b.fill("#schedule", "30 2 1 1 *")
	b.inspect("saved-sync-form")
	b.fill("#timeZone", "Europe/Berlin\r")
	b.awaitText("#settings", `01-01 01:30:00 UTC[^]*\*\.bak`)
	b.inspect("saved-sync")
	b.press("Run now")
	b.awaitText("#stats", `Unchanged\s+1`)
	b.open("/syncs")
	b.awaitText("#saved-syncs", "<img src=x[^]*Completed")
	b.inspect("syncs-saved")
}

func TestAnOpenPageOutlastsARestart(t *testing.T) {
	t.Parallel()
	l := newLedger(t, 1)
	l.run("FRESHET_ADMIN_TOKEN=open-sesame")
	b := browse(t, l.server)
	b.expect("status of 401|WebSocket connection .* failed")
	b.open("/deployments")
	b.inspect("sign-in")
	b.fill("#token", "open-sesame\r")
	stayed := b.stay()
	l.kill()
	b.awaitText("#connection", "Not live")
	b.inspect("disconnected")
	l.catalyst.Deploy(standin.NewEntity(1, markup, 1, 10))
	l.start()
	b.awaitText("#connection", "^Live")
	b.awaitText("#deployments", `<img src=x[^]*published`)
	stayed()

	l.restart("FRESHET_ADMIN_TOKEN=another") // which ends the session while the page has no socket
	b.awaitText("h1", "Sign in")
}

func TestPagesWorkWithoutScripts(t *testing.T) {
	b := browse(t, runDemo(t))
	b.withoutScripts()
	b.open("/tasks/new")
	b.fill("#name", "plain")
	b.fill("#q", "town\r")
	b.press("Generated Town")
	b.awaitText("#estimate", "Source: Generated Town")
	b.press("Add task")
	b.await(`%s?.naturalWidth > 0`, selected("img.outlines"))
	b.press("Edit")
	b.fill("#updateInterval", "7\r")
	b.awaitText("#stats", "every 7 s")
	b.press("Delete")
	b.awaitText("h1", "Delete plain")
	b.press("Delete")
	b.awaitText("#list", "All 3")
}
