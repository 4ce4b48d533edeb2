package handlers_test

import (
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

var asGuest = []string{"Authorization", "", "Accept", "text/html"}

// signIn answers a sign-in page, wrongly at first, and returns the page that it leads to.
func (r *rig) signIn(page *httptest.ResponseRecorder) string {
	r.Helper()
	page = r.expect(401, "not the admin token", "POST /signin", hidden(page)+"token=wrong", asGuest...)
	return strings.TrimPrefix(r.expect(303, "", "POST /signin", hidden(page)+"token="+token, asGuest...).Header().Get("Location"), "/osm")
}

func TestSigningInGivesAFormBackUnsent(t *testing.T) {
	each(t, func(r *rig) {
		r.task("POST /api/tasks", inert+"coverage="+triangle)
		edit := hidden(r.call("GET /tasks/1/edit", ""))
		for _, c := range []struct {
			path, body string
			shown      []string
		}{
			{"/tasks", "name=kept&themes=roads&themes=water&file=" + url.QueryEscape(geometry), []string{`value="kept"`, `value="roads" checked`, `value="water" checked`, triangle}},
			{"/tasks/1/edit", edit + "updateInterval=77", []string{`value="77"`, `action="/osm/tasks/1/edit"`, `name="baseline" value="coverage=`}},
			{"/syncs", "path=a%26b+%C3%A9", []string{`value="a&amp;b é"`}},
		} {
			form := r.signIn(r.expect(401, "get your form back", "POST "+c.path, c.body, asGuest...))
			for _, part := range append(c.shown, "Nothing is saved yet") {
				r.expect(200, part, "GET "+form, "")
			}
			r.expect(401, "", "GET "+form, "", asGuest...)
		}
		if tasks := decode[[]object](r.call("GET /api/tasks", "")); len(tasks) != 1 || tasks[0]["updateInterval"] == 77.0 {
			r.Errorf("the tasks are %v", tasks)
		}
		r.expect(200, "[]", "GET /api/syncs", "")
		r.expect(200, "<option selected>smart", "GET /tasks/new?draft=gone", "")
	})
}

func TestADraftSaysWhatItCouldNotKeep(t *testing.T) {
	onSQLite(t, func(r *rig) {
		form := r.signIn(r.expect(401, "", "POST /tasks", "file="+strings.Repeat("/", 3<<20)+"&name=kept", asGuest...))
		r.expect(200, "too large to keep", "GET "+form, "")
		r.expect(200, `value="kept"`, "GET "+form, "")
	})
}

func TestSigningInLeadsBackToThePage(t *testing.T) {
	onSQLite(t, func(r *rig) {
		const list = "/tasks?q=a&sort=name"
		for want, page := range map[string]*httptest.ResponseRecorder{
			list:       r.call("GET "+r.linkIn(r.call("GET "+list, "", asGuest...), "/signin"), "", asGuest...),
			"/tasks/1": r.expect(401, "nothing was changed", "POST /tasks/1/pause", "", append(asGuest, "Referer", base+"/tasks/1")...),
			"/":        r.call("POST /tasks", "name=theirs", append(asGuest, "Origin", "https://elsewhere.example")...),
		} {
			if got := r.signIn(page); got != want {
				r.Errorf("signing in leads to %s, want %s", got, want)
			}
		}
	})
}
