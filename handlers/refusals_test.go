package handlers_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachRefusalNamesItsCause(t *testing.T) {
	var form, members []string
	for n := range 201 {
		form, members = append(form, fmt.Sprint("f", n, "=1")), append(members, fmt.Sprintf(`"f%d":1`, n))
	}
	each(t, func(r *rig) {
		r.expect(200, `"paused":true`, "POST /api/tasks", "name=town&coverage=land&paused=Yes")
		for _, c := range []struct {
			status            int
			cause, line, body string
		}{
			{400, "id: must be", "GET /api/areas?id=x", ""},
			{404, "no task with id 9", "GET /api/areas?id=9", ""},
			{404, "no task with id 9", "GET /tasks/areas.svg?id=9", ""},
			{400, "id: must be", "GET /api/tasks?id=x", ""},
			{400, "id=NUMBER", "GET /api/tasks/colour=red", ""},
			{400, "id: must be", "PATCH /api/tasks/x", "paused=true"},
			{400, "id: must be", "POST /api/tasks/x/update", ""},
			{400, "id: is required", "DELETE /api/tasks", ""},
			{400, "id: must be", "GET /replication/x/state.txt", ""},
			{404, "no task with id 9", "GET /replication/9/state.txt", ""},
			{404, "no task with id 9", "GET /api/tasks/9/versions", ""},
			{404, "no task with id 9", "GET /tasks/9/edit", ""},
			{404, "no task with id 9", "POST /tasks/9/edit", "updateInterval=5"},
			{404, "no task with id 9", "POST /tasks/9/pause", ""},
			{404, "no task with id 9", "GET /tasks/9/delete", ""},
			{400, "id: must be", "POST /tasks/x/delete", ""},
			{400, `no field \"hidden\"`, "POST /api/tasks", "name=a&coverage=land&hidden=true"},
			{400, `no field \"id\"`, "DELETE /api/tasks/1", "id=2"},
			{400, "id: is given twice", "DELETE /api/tasks?id=1", "id=2"},
			{404, "no entity", "POST /api/deployments/nothing/replay", "seen=1"},
			{404, "no entity", "POST /deployments/nothing/replay?again", "seen=1"},
			{400, "offset: must be", "GET /tasks?offset=-1", ""},
			{400, "taskID: must be", "GET /api/taskstats?taskID=x", ""},
			{400, "offset: must be", "GET /api/taskstats?offset=x", ""},
			{400, "coverage: ", "POST /api/tasks", "name=a&coverage=atlantis"},
			{400, "coverage: ", "GET /api/estimate?coverage=1,2,3", ""},
			{400, "not an array", "POST /api/tasks", "[1]"},
			{413, "200 fields", "POST /api/tasks", strings.Join(form, "&")},
			{413, "200 fields", "POST /api/tasks", "{" + strings.Join(members, ",") + "}"},
			{400, "limit", "GET /api/syncs?limt=1", ""},
			{400, "limit", "GET /api/deployments?limt=1", ""},
			{400, "limit", "GET /api/taskstats?limt=1", ""},
			{400, "limit", "GET /api/tasks/1/versions?limt=1", ""},
			{400, "limit", "GET /api/destinations/event/parked?limt=1", ""},
			{400, "source", "GET /syncs/new?sorce=in", ""},
			{400, "status: must be", "GET /syncs?status=lost", ""},
			{404, "sync", "GET /syncs/nothing", ""},
			{404, "sync", "POST /syncs/nothing/cancel", ""},
			{404, "sync", "POST /api/syncs/nothing/retry", ""},
			{404, "sync", "GET /api/syncs/nothing/failures.csv", ""},
			{400, "modelId", "POST /ingestion", "{}"},
			{400, "state: must be", "GET /deployments?state=lost", ""},
			{400, "before: must be", "GET /deployments?before=x", ""},
			{404, "no entity", "GET /deployments/nothing", ""},
			{404, "no entity", "POST /deployments/nothing/replay", ""},
			{404, "nowhere", "POST /destinations/nowhere/retry", ""},
			{404, "nowhere", "GET /api/destinations/nowhere/parked", ""},
		} {
			r.expect(c.status, c.cause, c.line, c.body)
		}
	})
}
