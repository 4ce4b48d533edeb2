package handlers_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"freshet/core/osm"
)

// race sends requests at once, and counts those that succeed. The others must be refused with a text.
func (r *rig) race(refusal, key string, bodies ...string) (succeeded int) {
	replies := make(chan *httptest.ResponseRecorder)
	for _, body := range bodies {
		go func() { replies <- r.call("POST /api/tasks", body, as(key)...) }()
	}
	for range bodies {
		if reply := <-replies; reply.Code == 200 {
			succeeded++
		} else if reply.Code != 403 || !strings.Contains(reply.Body.String(), refusal) {
			r.Errorf("a request gives %d %s, want %q", reply.Code, reply.Body, refusal)
		}
	}
	return succeeded
}

func TestBudgetsHoldWhenRequestsRace(t *testing.T) {
	each(t, func(r *rig) {
		r.planet.AddRegion("west", osm.Box{Max: osm.Point{Lon: 5 * osm.Degree, Lat: 10 * osm.Degree}})
		r.planet.AddRegion("east", osm.Box{Min: osm.Point{Lon: 5 * osm.Degree}, Max: osm.Point{Lon: 10 * osm.Degree, Lat: 10 * osm.Degree}})
		key := r.addUser("few", "&maxTasks=3&minInterval=120")
		if n := r.race("3 of the 3 tasks", key, slices.Repeat([]string{inert + "coverage=1,1,2,2"}, 12)...); n != 3 {
			r.Errorf("%d tasks were added", n)
		}
		r.expect(200, `"updateInterval":120`, "GET /api/tasks", "", as(key)...)
		first := fmt.Sprint("/api/tasks/", decode[[]object](r.call("GET /api/tasks", ""))[0]["id"])
		r.expect(403, "120 seconds", "PATCH "+first, "updateInterval=60", as(key)...)
		r.expect(200, "", "POST "+first+"/update", "", as(key)...)
		r.expect(403, "every 120 seconds", "POST "+first+"/update", "", as(key)...)
		spare := fmt.Sprint("/api/tasks/", r.task("POST /api/tasks", inert+"coverage=1,1,2,2")["id"])
		r.expect(403, "3 of the 3 tasks", "PATCH "+spare, "owner=few")

		var largest float64
		for _, region := range []string{"west", "east"} {
			largest = max(largest, decode[object](r.call("GET /api/estimate?coverage="+region, ""))["downloadBytes"].(float64))
		}
		key = r.addUser("near", fmt.Sprint("&maxDownload=", largest))
		if n := r.race(fmt.Sprint("maxDownload=", largest), key, slices.Repeat([]string{inert + "coverage=west", inert + "coverage=east"}, 4)...); n != 4 {
			r.Errorf("%d tasks were added, want those of one region", n)
		}

		// An expired task has no sources until it is revived.
		key = r.addUser("late", fmt.Sprint("&maxDownload=", largest))
		var ids []any
		for _, region := range []string{"west", "east"} {
			ids = append(ids, decode[object](r.expect(200, "", "POST /api/tasks", "name=late&expirationDate=2020-01-01&coverage="+region, as(key)...))["id"])
		}
		for _, id := range ids {
			r.expect(200, "", fmt.Sprint("PATCH /api/tasks/", id), "expirationDate=", as(key)...)
		}
		r.await("GET /api/tasks?name=late", "would pass their budget")
		r.await("GET /api/tasks?name=late", `"state":"ready"`)
	})
}

func TestATaskThatOutgrowsItsBudgetKeepsItsLastFile(t *testing.T) {
	each(t, func(r *rig) {
		key := r.addUser("olga", "")
		r.expect(200, "", "POST /api/tasks", "name=town&coverage=1,1,9,9", as(key)...)
		r.await("GET /api/tasks/1", `"state":"ready"`)
		file, used := r.call("GET /data/1_town.osm.pbf", "").Body.String(), r.firstTask()["diskBytes"]
		r.expect(200, fmt.Sprint(`"tasks":1,"bytes":`, used), "PATCH /api/users/olga", fmt.Sprint("maxBytes=", used))
		r.expect(403, fmt.Sprint("maxBytes=", used), "POST /api/tasks", inert+"coverage=1,1,2,2", as(key)...)

		r.planet.Commit(r.editor.Edit(40)...)
		r.expect(200, "", "POST /api/tasks/1/update", "", as(key)...)
		r.await("GET /api/tasks/1", "pass its owner's budget")
		if task := r.firstTask(); task["state"] != "failed" || task["diskBytes"] != used || r.call("GET /data/1_town.osm.pbf", "").Body.String() != file {
			r.Errorf("the task is %v", task)
		}
		r.expect(200, `"maxBytes":null`, "PATCH /api/users/olga", `{"maxBytes": null}`)
		r.await("GET /api/tasks/1", `"version":2`)
		r.expect(200, `"error":null`, "GET /api/tasks/1", "")
	})
}
