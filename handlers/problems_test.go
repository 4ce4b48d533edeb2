package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"freshet/core/demo/standin"
)

func TestThePagesTheAPIAndTheMetricsHaveTheSameProblems(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.expect(200, "[]", "GET /api/problems", "", "Authorization", "")
		for n := range 12 {
			r.expect(200, "", "POST /api/syncs", fmt.Sprint("path=secret", n))
		}
		r.await("GET /", "12 things need attention")
		r.expect(200, `<a href="/osm/problems">and 4 more`, "GET /", "")
		r.expect(200, `freshet_problems{kind="sync_failed",severity="error"} 12`, "GET /metrics", "")
		listed := decode[[]object](r.expect(200, `"URL":"`+base+"/syncs/", "GET /api/problems", ""))
		if shown := strings.Count(r.call("GET /problems", "").Body.String(), "A sync failed"); len(listed) != 12 || shown != 12 {
			r.Errorf("%d are listed and %d shown", len(listed), shown)
		}
		for path, part := range map[string]string{"/": "Something needs attention", "/problems": "Something needs attention", "/api/problems": `[{"kind":"hidden"`} {
			if body := r.expect(200, part, "GET "+path, "", "Authorization", "").Body.String(); strings.Contains(body, "secret") || strings.Contains(body, "sync_failed") {
				r.Errorf("%s tells a visitor of a sync: %s", path, body)
			}
		}
		r.expect(200, "", "POST /api/tasks", "name=town&paused=true&coverage="+triangle)
		r.expect(200, "No task is being updated", "GET /", "", "Authorization", "")
	})
}

func TestWhatIsDismissedIsOnTheRecordAndNoProblem(t *testing.T) {
	onSQLite(t, func(r *rig) {
		unreadable, unsendable := standin.NewEntity(1, "scene", 0, 0).WithFile([]byte("[]")), standin.NewEntity(2, "\t", 0, 0)
		r.catalyst.Snapshot(unreadable, unsendable)
		r.await("GET /", "2 deployments parked")
		page := "/deployments/" + unreadable.ID
		r.expect(200, `action="/osm`+page+`/dismiss"`, "GET "+page, "")
		r.expect(200, "Dismiss 1 message", "GET /destinations/event", "")
		for _, path := range []string{page, "/destinations/event"} {
			r.expect(400, "reason: is required", "POST /api"+path+"/dismiss", "reason=+")
			r.expect(400, "reason: may have", "POST /api"+path+"/dismiss", "reason="+strings.Repeat("x", 501))
			r.expect(401, "token", "POST /api"+path+"/dismiss", "reason=x", "Authorization", "")
		}
		r.expect(404, "nowhere", "POST /api/destinations/nowhere/dismiss", "reason=x")
		r.expect(200, "[]", "GET /api/dismissals", "")

		r.expect(303, "", "POST "+page+"/dismiss", "reason=<i>lost&by=Ana")
		r.expect(200, `"state":"dismissed"`, "POST /api"+page+"/dismiss", "reason=again")
		r.expect(200, `{"dismissed":1}`, "POST /api/destinations/event/dismiss", "reason=too odd")
		r.expect(303, "", "POST /destinations/event/dismiss", "reason=again")

		r.expect(200, "[]", "GET /api/problems", "")
		r.expect(200, `{"total":2,"published":0,"stranded":2,"parked":0,"dismissed":2}`, "GET /api/deployments/summary", "")
		r.expect(200, `freshet_deployments{state="underway"} 0`, "GET /metrics", "")
		if all := decode[[]object](r.expect(200, `"by":"Ana","address":"192.0.2.1"`, "GET /api/dismissals", "")); len(all) != 2 {
			r.Errorf("the record is %v", all)
		}
		r.expect(200, "By Ana at 192.0.2.1: &lt;i&gt;lost", "GET "+page, "")
		for _, path := range []string{"/problems", "/destinations/event", "/deployments/" + unsendable.ID} {
			r.expect(200, "too odd", "GET "+path, "")
		}
		if strings.Contains(r.call("GET /problems", "", "Authorization", "").Body.String(), "too odd") {
			r.Error("a visitor sees the record")
		}
	})
}
