package handlers_test

import (
	"html"
	"net/http/httptest"
	"net/url"
	"regexp"
	"sync"
	"testing"
)

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// hidden returns the hidden fields of a page, as the start of a form's body.
func hidden(page *httptest.ResponseRecorder) string {
	form := url.Values{}
	for _, input := range hiddenInput.FindAllStringSubmatch(page.Body.String(), -1) {
		form.Set(input[1], html.UnescapeString(input[2]))
	}
	return form.Encode() + "&"
}

func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/a", "one")
		for path, form := range map[string]struct{ body, change string }{
			"/tasks": {"name=town&paused=true&coverage=" + triangle, "&updateInterval=5"},
			"/syncs": {"path=m", "&dryRun=true"},
		} {
			sent := hidden(r.call("GET "+path+"/new", "")) + form.body
			var clicks sync.WaitGroup
			var pages [3]string
			for i := range pages {
				clicks.Go(func() { pages[i] = r.expect(303, "", "POST "+path, sent).Header().Get("Location") })
			}
			if clicks.Wait(); pages[0] != pages[1] || pages[0] != pages[2] {
				r.Errorf("the clicks lead to %q", pages)
			}
			// The same form with other values, and a new form with the same, are meant.
			r.expect(303, "", "POST "+path, sent+form.change)
			r.expect(303, "", "POST "+path, hidden(r.call("GET "+path+"/new", ""))+form.body)
			if made := decode[[]object](r.call("GET /api"+path, "")); len(made) != 3 {
				r.Errorf("%s has %d, want 3", path, len(made))
			}
		}
	})
}

func TestAnOldEditFormUndoesNothing(t *testing.T) {
	const edit, shown = "POST /tasks/1/edit", "name=town&coverage=" + triangle + "&strategy=smart&updateInterval=60&expirationDate=&store="
	each(t, func(r *rig) {
		for _, c := range []struct{ field, theirs, mine, kept, replaced string }{
			{"coverage", "POLYGON((1 1,4 1,1 4,1 1))", "1,1,3,3", `"coverage":"POLYGON((1 1,4 1`, `"coverage":"POLYGON((1 1,3 1`},
			{"updateInterval", "70", "80", `"updateInterval":70`, `"updateInterval":80`},
			{"expirationDate", "2090-01-01", "2091-01-01", `"expirationDate":"2090`, `"expirationDate":"2091`},
		} {
			r.call("POST /api/tasks", shown+"&paused=true") // only the first counts
			r.expect(200, "", "PATCH /api/tasks/1", shown)
			form := hidden(r.call("GET /tasks/1/edit", ""))
			r.expect(200, "", "PATCH /api/tasks/1", c.field+"="+c.theirs)
			typed := must(url.ParseQuery(shown))
			typed.Set("strategy", "complete_ways")
			// Without scripts, a check draws the form again.
			form = hidden(r.expect(200, "", edit, form+typed.Encode()+"&intent=check"))

			typed.Set(c.field, c.mine)
			refused := r.expect(409, "someone changed this to &#34;"+c.theirs, edit, form+typed.Encode())
			r.expect(200, `"strategy":"smart"`, "GET /api/tasks/1", "")

			untouched := must(url.ParseQuery(shown))
			untouched.Set("strategy", "complete_ways")
			r.expect(303, "", edit, form+untouched.Encode())
			r.expect(200, c.kept, "GET /api/tasks/1", "")
			r.expect(200, `"strategy":"complete_ways"`, "GET /api/tasks/1", "")

			for range 2 { // a double click
				r.expect(303, "", edit, hidden(refused)+typed.Encode())
			}
			r.expect(200, c.replaced, "GET /api/tasks/1", "")
		}
	})
}
