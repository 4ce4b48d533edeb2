package handlers_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"freshet/core/demo/standin"
)

func TestPagesAddListAndDeleteTasks(t *testing.T) {
	each(t, func(r *rig) {
		r.expect(200, "no tasks yet", "GET /tasks", "")
		r.expect(200, `action="/osm/tasks"`, "GET /tasks/new", "")
		r.expect(304, "", "GET /static/style.css", "", "If-None-Match", r.expect(200, "color-scheme", "GET /static/style.css", "").Header().Get("ETag"))
		r.expect(404, "", "GET /static/static.go", "")
		r.expect(401, "Admin token", "GET /tasks/new", "", "Authorization", "", "Accept", "text/html")
		if page := r.expect(400, "&lt;/textarea&gt;", "POST /tasks", "name=a b&coverage=</textarea>").Body.String(); !strings.Contains(page, "may hold only") {
			r.Errorf("the form lacks the problem: %s", page)
		}
		r.expect(200, `name="region" value="land"`, "POST /tasks", "name=a&q=lan")
		r.expect(200, "No region matches", "POST /tasks", "intent=search&q=atlantis")
		r.expect(200, "to download", "POST /tasks", "name=a&region=land")
		r.expect(200, `aria-invalid="true"`, "POST /tasks", "intent=check&coverage=1,2,3")
		if to := r.expect(303, "", "POST /tasks", uploadBody, "Content-Type", multipart).Header().Get("Location"); to != "/osm/tasks/1" {
			r.Errorf("sent to %s", to)
		}
		r.await("GET /tasks", `href="`+base+`/data/1_town.osm.pbf"`)
		r.expect(200, "1_town-v1.osm.pbf", "GET /tasks/1", "")
		r.expect(200, "town is behind", "GET /", "", "Authorization", "")
		r.expect(303, "", "POST /tasks/1/update", "")
		r.expect(200, "stops working", "GET /tasks/1/delete", "")
		for range 2 { // a double click
			r.expect(303, "", "POST /tasks/1/delete", "")
		}
		r.expect(404, "<h1>Not Found", "GET /tasks/1", "", "Accept", "text/html")
	})
}

func TestEditingATaskChangesOnlyWhatWasTyped(t *testing.T) {
	each(t, func(r *rig) {
		r.expect(200, "", "POST /api/tasks", "name=town&coverage=land&expirationDate=2090-05-01")
		for _, shown := range []string{">land</textarea>", `value="2090-05-01"`, `<input value="" aria-describedby="updateInterval-help"`} {
			r.expect(200, shown, "GET /tasks/1/edit", "")
		}
		r.expect(303, "", "POST /tasks/1/edit", "name=town&coverage=land&updateInterval=630")
		r.expect(200, "updates every 10 min 30 s", "GET /tasks/1", "")
		r.expect(200, "v=1-1-0", "GET /tasks/1", "")
		r.expect(400, "Update interval: must be", "POST /tasks/1/edit", "updateInterval=soon")
		r.expect(303, "", "POST /tasks/1/edit", "coverage=land&file="+triangle)
		r.expect(200, "v=1-1-1", "GET /tasks/1", "")
		for _, query := range []string{"", "?id=1"} {
			r.expect(200, `"coordinates":[[[[1,1],[5,1],[1,5],[1,1]]]]`, "GET /api/areas"+query, "")
			r.expect(200, `<path d="M120.2 380.0 479.8 380.0 120.2 20.0 `, "GET /tasks/areas.svg"+query, "")
		}
		r.expect(303, "", "POST /tasks/1/pause", "")
		r.expect(200, `"state":"paused"`, "GET /api/tasks/1", "")
		r.expect(303, "", "POST /tasks/1/resume", "")
		r.await("GET /api/tasks/1", `"state":"ready"`)
	})
}

func TestTasksAreSearchedAndSorted(t *testing.T) {
	each(t, func(r *rig) {
		for _, fields := range []string{"name=bravo&paused=true", "name=Charlie&expirationDate=2020-01-01", "name=alpha&paused=true"} {
			r.expect(200, "", "POST /api/tasks", fields+"&coverage="+triangle)
		}
		for query, want := range map[string]string{"": "123", "sort=name": "312", "sort=-NAME": "213", "q=+CHAR": "2", "state=paused&sort=name": "31", "offset=2": "3", "offset=9": ""} {
			got := ""
			for _, row := range regexp.MustCompile(`id="task-(\d)`).FindAllStringSubmatch(r.expect(200, "", "GET /tasks?"+query, "").Body.String(), -1) {
				got += row[1]
			}
			if got != want {
				r.Errorf("%s lists %q, want %q", query, got, want)
			}
		}
		r.expect(400, "sort: must be", "GET /tasks?sort=colour", "")
	})
}

// linkIn returns the first link or form's action that matches, without the path prefix.
func (r *rig) linkIn(page *httptest.ResponseRecorder, pattern string) string {
	r.Helper()
	found := regexp.MustCompile(`(?:href|action)="/osm(` + pattern + `[^"]*)"`).FindStringSubmatch(page.Body.String())
	if found == nil {
		r.Fatalf("there is no link to %s in %s", pattern, page.Body)
	}
	return html.UnescapeString(found[1])
}

func TestDeleteReturnsToTheListAsItWas(t *testing.T) {
	onSQLite(t, func(r *rig) {
		const list = "/tasks?q=o&sort=-name&state=paused"
		r.task("POST /api/tasks", inert+"coverage="+triangle)
		link := list
		for _, next := range []string{"/tasks/1", "/tasks/1/delete", "/tasks/1/delete"} {
			link = r.linkIn(r.call("GET "+link, ""), next)
		}
		if to := r.expect(303, "", "POST "+link, "").Header().Get("Location"); to != "/osm"+list {
			r.Errorf("sent to %s", to)
		}
	})
}

func TestNoticesUseTheWordsOfTheForm(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.task("POST /api/tasks", "name=old&expirationDate=2020-01-01&coverage="+triangle)
		r.expect(200, "the expiry date has passed", "GET /tasks/1", "")
		r.expect(400, "use Search above)", "POST /tasks", inert+"coverage=Old Vale")
		r.expect(400, "Formats: there is no format", "POST /tasks", inert+"formats=dwg&coverage="+triangle)
		r.expect(200, "ODbL 1.0</a>. · <a", "GET /tasks", "")
	})
}

func TestExportedFailuresAreNoFormulas(t *testing.T) {
	each(t, func(r *rig) {
		must(0, os.Symlink("/", filepath.Join(r.inbox, "=1+1")))
		id := decode[object](r.expect(200, "", "POST /api/syncs", "path=."))["id"].(string)
		r.await("GET /api/syncs/"+id, `"status":"Failed"`)
		r.expect(200, "\ufeffpath,reason\n'=1+1,", "GET /api/syncs/"+id+"/failures.csv", "")
		r.expect(200, "A sync failed", "GET /", "")
		if page := r.call("GET /", "", "Authorization", "").Body.String(); strings.Contains(page, id) {
			r.Error("a guest is told of a sync")
		}
	})
}

func TestAPausedDestinationLinksToItsCause(t *testing.T) {
	each(t, func(r *rig) {
		r.catalyst.Deploy(standin.NewEntity(1, "scene", 1, 10))
		r.await("GET /", `href="/osm/destinations/event">The destination event is paused`)
		r.expect(200, "does not exist", "GET /destinations/event", "")
		r.expect(404, "no destination", "GET /destinations/other", "")
		r.sns.CreateTopic("events")
		r.expect(303, "", "POST /destinations/event/retry", "")
		r.expect(303, "", "POST /deployments/replay", "")
		r.await("GET /deployments", "1 published in the last hour")
	})
}

func TestTheSocketObeysThePagesRules(t *testing.T) {
	each(t, func(r *rig) {
		host := httptest.NewServer(r.server)
		defer host.Close()
		dial := func(page string, header http.Header) (*websocket.Conn, int) {
			conn, reply, _ := websocket.DefaultDialer.Dial("ws"+host.URL[4:]+"/ws?page="+url.QueryEscape(page), header)
			defer reply.Body.Close()
			return conn, reply.StatusCode
		}
		admin := http.Header{"Authorization": {"Bearer " + token}}
		for _, c := range []struct {
			page   string
			header http.Header
			status int
		}{
			{"/syncs", nil, 401},
			{"/syncs?apikey=" + token, nil, 401},
			{"/syncs/new", admin, 409},
			{"/ws", admin, 409},
			{"/tasks", http.Header{"Origin": {"https://elsewhere.example"}}, 403},
		} {
			if _, status := dial(c.page, c.header); status != c.status {
				r.Errorf("%s with %v gives %d", c.page, c.header, status)
			}
		}
		// A page that was opened with a session, which ended while it had no socket.
		socket := regexp.MustCompile(`data-socket="/osm([^"]+)`).FindStringSubmatch(r.call("GET /syncs", "").Body.String())[1]
		ended, reply, err := websocket.DefaultDialer.Dial("ws"+host.URL[4:]+html.UnescapeString(socket), nil)
		must(0, err)
		defer reply.Body.Close()
		defer ended.Close()
		if _, page, err := ended.ReadMessage(); !websocket.IsCloseError(err, websocket.ClosePolicyViolation) {
			r.Errorf("a page whose session has ended gets %q, %v", page, err)
		}

		asAdmin, _ := dial("/", admin)
		defer asAdmin.Close()
		asGuest, _ := dial("/", nil)
		defer asGuest.Close()
		r.expect(200, "", "POST /api/tasks", "name=newcomer&paused=true&coverage="+triangle)
		for conn, seesSyncs := range map[*websocket.Conn]bool{asAdmin: true, asGuest: false} {
			must(0, conn.SetReadDeadline(time.Now().Add(time.Minute)))
			var page []byte
			for !strings.Contains(string(page), "newcomer") {
				var err error
				_, page, err = conn.ReadMessage()
				must(0, err)
			}
			if strings.Contains(string(page), "Running syncs") != seesSyncs {
				r.Errorf("seeing syncs should be %v: %s", seesSyncs, page)
			}
		}
	})
}

func TestASyncIsStartedFromItsFormAndOutlastsALateCancel(t *testing.T) {
	each(t, func(r *rig) {
		must(0, os.MkdirAll(filepath.Join(r.inbox, "city", "north"), 0o755))
		must(0, os.WriteFile(filepath.Join(r.inbox, "city", "a"), nil, 0o600))
		r.expect(200, "north", "GET /syncs/new?path=city", "")
		page := strings.TrimPrefix(r.expect(303, "", "POST /syncs", "path=city").Header().Get("Location"), "/osm")
		r.await("GET /api"+page, `"status":"Completed"`)
		r.expect(303, "", "POST "+page+"/cancel", "")
		r.expect(200, `"status":"Completed"`, "GET /api"+page, "")
	})
}

func TestTheLedgersPagesLeadToEachOther(t *testing.T) {
	each(t, func(r *rig) {
		all := standin.NewEntities(0, 101, 0, 0)
		r.catalyst.Snapshot(all...)
		r.await("GET /api/deployments/summary", `"total":101`)
		r.expect(200, `href="/osm/deployments?before=`, "GET /deployments", "")
		if last := r.expect(200, all[0].ID, "GET /deployments?before=2", "").Body.String(); strings.Contains(last, all[1].ID) {
			r.Error("the last page has a later row")
		}
	})
}
