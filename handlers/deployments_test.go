package handlers_test

import (
	"testing"

	"freshet/core/demo/standin"
)

func TestLedgerRoutes(t *testing.T) {
	each(t, func(r *rig) {
		scene, odd := standin.NewEntity(1, "scene", 1, 10), standin.NewEntity(2, "<b>\t", 0, 0)
		r.catalyst.Snapshot(scene, odd)
		r.await("GET /api/destinations", `"paused":true`)
		r.await("GET /api/deployments/summary", `{"total":2,"published":0,"stranded":2,"parked":1,"dismissed":0}`)
		r.expect(200, `"state":"publishing","reason":"event: NotFound (HTTP 404)`, "GET /api/deployments?state=stranded", "")
		r.await("GET /api/deployments/"+scene.ID, `"state":"waiting","attempts":0,"error":"`)
		r.expect(200, `"subject":"`+odd.ID, "GET /api/destinations/Event/parked", "")
		r.expect(200, "&lt;b&gt;", "GET /deployments/"+odd.ID, "")

		r.expect(404, "retried", "GET /api/destinations/event/retry", "")
		r.expect(404, "replayed", "GET /api/deployments/replay", "")
		r.expect(303, "", "POST /destinations/event/retry", "")
		r.await("GET /destinations/event", "the destination still fails. Of the parked messages: 1 parked again.")

		r.sns.CreateTopic("events")
		r.expect(200, `{"replayed":1}`, "POST /api/destinations/event/retry", "")
		r.await("GET /api/destinations/event/retry", `"ended":true,"error":null,"sent":0,"parked":1,"waiting":0}`)
		r.await("GET /api/deployments?state=published&type=scene&q="+scene.ID[:12], scene.ID)
		r.expect(200, `{"replayed":1}`, "POST /api/deployments/replay", "")
		r.await("GET /api/deployments/replay", `"ended":true,"published":0,"parked":1,`)
		r.expect(200, ": 1 parked again.", "GET /deployments", "")
		r.expect(200, ": it was parked again.", "GET /deployments/"+odd.ID, "")
		r.expect(200, `"entityId":"`+scene.ID, "POST /api/deployments/"+scene.ID+"/replay", "")
		r.await("GET /deployments/"+scene.ID, "/replay?seen=2")
		for _, stale := range []string{"", "?seen=1"} {
			r.expect(303, "", "POST /deployments/"+scene.ID+"/replay"+stale, "")
		}
		r.expect(200, `"state":"published"`, "POST /api/deployments/"+scene.ID+"/replay?seen=1", "")
		r.expect(200, `"publications":2`, "GET /api/deployments/"+scene.ID, "")
		r.expect(303, "", "POST /deployments/"+scene.ID+"/replay?seen=2", "")
		r.await("GET /api/deployments/"+scene.ID, `"publications":3`)
		r.expect(200, ": it was published.", "GET /deployments/"+scene.ID, "")
		r.expect(400, "seen: ", "POST /api/deployments/"+scene.ID+"/replay?seen=many", "")
		r.expect(303, "", "POST /deployments/"+odd.ID+"/replay", "")
		r.expect(200, scene.ID, "GET /deployments", "")
		r.expect(200, `"error":null`, "GET /api/catalysts", "")

		r.expect(400, "state: must be", "GET /api/deployments?state=lost", "")
		r.expect(404, "no entity", "POST /api/deployments/nothing/replay", "")
		r.expect(404, "", "POST /api/destinations/nowhere/retry", "")
		r.expect(401, "token", "GET /api/deployments/summary", "", "Authorization", "")
	})
}
