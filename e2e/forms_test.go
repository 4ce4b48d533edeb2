package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

// slowToAnswer returns a proxy that holds back its reply to the first POST until the
// browser gives it up, and the number of POSTs that the server has answered.
func slowToAnswer(t *testing.T, s *server) (string, *atomic.Int64) {
	target, err := url.Parse(s.url)
	check(t, err)
	var posts atomic.Int64
	return hostHandler(t, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ModifyResponse: func(r *http.Response) error {
			if r.StatusCode == http.StatusSeeOther && posts.Add(1) == 1 {
				<-r.Request.Context().Done()
			}
			return nil
		},
	}), &posts
}

func TestADoubleClickAddsOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	named("m/a").write(t, s.inbox)
	b := browse(t, s.server)
	b.withoutScripts()
	for list, fields := range map[string]map[string]string{
		"/tasks": {"#name": "town", "#coverage": "1,1,2,2", "#expirationDate": "2020-01-01"},
		"/syncs": {"#path": "m"},
	} {
		var posts *atomic.Int64
		b.base, posts = slowToAnswer(t, s.server)
		b.open(list + "/new")
		for selector, text := range fields {
			b.fill(selector, text)
		}
		// A page that is being left runs no more of the test's scripts, so the place is found first.
		at := evaluate[[2]float64](b, `(e => (e.scrollIntoView(), e = e.getBoundingClientRect(), [e.x + 5, e.y + 5]))(document.querySelector('form .primary'))`)
		for click := range int64(2) {
			b.do(chromedp.MouseClickXY(at[0], at[1]))
			testenv.Eventually(t, func() string { return testenv.Unless(posts.Load() > click, "click %d has sent nothing", click+1) })
		}
		made := decode[[]struct{ ID any }](t, get(t, s.url+"/api"+list))
		if len(made) != 1 {
			t.Fatalf("%s has %v", list, made)
		}
		b.await(`location.pathname === '%s/%v'`, list, made[0].ID)
	}
}

// chooseFile drops a file on the page, or else puts it into the file field as the dialog would.
func (b *browser) chooseFile(content []byte, drop bool) {
	b.tb.Helper()
	evaluate[bool](b, fmt.Sprintf(`((files, drop) => {
		files.items.add(new File([Uint8Array.from(atob('%s'), c => c.charCodeAt(0))], 'district'))
		if (drop) return dispatchEvent(new DragEvent('drop', {dataTransfer: files}))
		file.files = files.files
		return file.dispatchEvent(new Event('change'))
	})(new DataTransfer(), %t)`, base64.StdEncoding.EncodeToString(content), drop))
}

func TestAPlaceOrAFileBecomesAFilteredTask(t *testing.T) {
	shapefile, err := os.ReadFile(testenv.Shared(t, "data/osm/areas/town.shp.zip"))
	check(t, err)
	s := runDemo(t)
	b := browse(t, s)
	b.open("/tasks/new")
	b.fill("#q", "quarter")
	b.awaitText("#regions", "Press Search")
	b.press("Search")
	b.awaitText("#regions", "Old Quarter[^]*OpenStreetMap contributors")
	b.press("Harbour Quarter")
	b.awaitText("#estimate", "Source: Generated Town")
	b.fill("#margin", "300")
	b.await(`coverage.value === 'relation/2' && %s`, selected("#editor .margin"))
	b.clickAt(selected("[value=roads]"), 0.5, 0.5)
	b.inspect("task-form-margin")

	for problem, refused := range map[string][]byte{"zip": shapefile[:len(shapefile)/2], "is not WKT": []byte("a note"), "file is empty": nil} {
		b.chooseFile(refused, true)
		b.awaitText("#coverage-help", "^Area: .*"+problem)
		b.await(`coverage.ariaInvalid && coverage.value === 'relation/2' && !%s`, selected("#editor .area"))
	}
	b.chooseFile(shapefile, true)
	b.await(`!coverage.ariaInvalid && coverage.value.startsWith('POLYGON((1.5') && %s`, selected("#editor .margin"))
	b.fill("#name", "with-scripts\r")
	b.await(`location.pathname === '/tasks/4'`)
	evaluate[bool](b, `history.back(), true`)
	b.await(`%s && coverage.value.startsWith('POLYGON((1.5')`, selected("#editor .margin"))

	b.withoutScripts()
	b.open("/tasks/new")
	b.chooseFile(shapefile, false)
	b.fill("#margin", "300")
	b.press("Check")
	b.awaitText("#estimate", "Source: Generated World")
	b.clickAt(selected("[value=roads]"), 0.5, 0.5)
	b.fill("#name", "without-scripts\r")
	b.await(`location.pathname === '/tasks/5'`)
	made := decode[[]struct {
		Coverage string
		Margin   int
		Filter   []string
	}](t, get(t, s.url+"/api/tasks"))[3:]
	if want := "{" + made[0].Coverage + " 300 [roads]}"; fmt.Sprint(made[0]) != want || fmt.Sprint(made[1]) != want {
		t.Errorf("the tasks are %v", made)
	}
}

func TestAnOpenEditFormKeepsAnothersChange(t *testing.T) {
	t.Parallel()
	s := serve(t, newUpstream(t))
	const theirs = "POLYGON((1 1,4 1,1 4,1 1))"
	made := decode[task](t, call(t, http.MethodPost, s.url+"/api/tasks", url.Values{"name": {"a"}, "coverage": {"1,1,2,2"}, "expirationDate": {"2020-01-01"}}))
	b := browse(t, s)
	b.expect("status of 409")
	b.open("/tasks/1/edit")
	call(t, http.MethodPatch, s.taskURL(made), url.Values{"coverage": {theirs}, "updateInterval": {"70"}})
	b.fill("#updateInterval", "80\r")
	b.awaitText("#updateInterval-help", `someone changed this to "70"`)
	b.press("Save")
	b.await(`location.pathname === '/tasks/1'`)
	if saved := decode[[]task](t, get(t, s.taskURL(made)))[0]; saved.Coverage != theirs || saved.UpdateInterval != 80 {
		t.Errorf("the task is %+v", saved)
	}
}

func TestSigningOutEndsAPageOnAnotherNode(t *testing.T) {
	t.Parallel()
	up, settings := newUpstream(t), []string{"FRESHET_ADMIN_TOKEN=open-sesame", "FRESHET_DATABASE_URL=" + dbtest.PostgresURL(t)}
	first := serve(t, up, settings...)
	second := serve(t, up, append(settings, "FRESHET_DATA_DIR="+first.dataDir)...)
	b := browse(t, first)
	b.expect("status of 401|WebSocket connection .* failed")
	b.open("/syncs")
	b.fill("#token", "open-sesame\r")
	b.awaitText("#connection", "^Live")

	// A second tab has the same cookie, since cookies do not go by port.
	ctx, closeTab := chromedp.NewContext(b.ctx)
	defer closeTab()
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	tab := &browser{tb: t, ctx: ctx, base: second.url}
	tab.open("/syncs")
	tab.press("Sign out")
	b.awaitText("h1", "Sign in")

	// A form outlasts the session too.
	tab.open("/tasks/new")
	tab.fill("#token", "open-sesame\r")
	tab.awaitText("h1", "New task") // the sign-in form has a name too
	tab.fill("#name", "kept")
	evaluate[bool](tab, `fetch('/signout', {method: 'POST'}).then(reply => reply.ok)`)
	tab.fill("#coverage", "1,1,2,2")
	tab.awaitText("#estimate", "you are signed out")
	tab.press("Add task")
	tab.fill("#token", "open-sesame\r")
	tab.await(`%s?.value === 'kept' && %s`, selected("#name"), selected("#editor .area"))
}

func TestAPageOfAnotherSiteAddsATaskAndReadsTheReply(t *testing.T) {
	t.Parallel()
	s := serve(t, newUpstream(t), "FRESHET_ADMIN_TOKEN=open-sesame")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>Another site") }))
	defer other.Close()
	b := browse(t, s)
	b.base = other.URL
	b.open("/")
	name := evaluate[string](b, fmt.Sprintf(`fetch('%s/api/tasks', {method: 'POST',
		body: new URLSearchParams({apikey: 'open-sesame', name: 'town', coverage: '1,1,2,2', expirationDate: '2020-01-01'}),
	}).then(reply => reply.json()).then(task => task.name)`, s.url))
	if name != "town" {
		t.Errorf("the reply names %q", name)
	}
}
