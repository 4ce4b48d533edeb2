package handlers_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"freshet/core/demo/standin"
)

func (r *rig) readDocument() {
	r.routes = http.NewServeMux()
	r.document = must(openapi3.NewLoader().LoadFromData(r.call("GET /api/openapi.json", "").Body.Bytes()))
	for path, item := range r.document.Paths.Map() {
		for method := range item.Operations() {
			r.routes.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
}

// holdAgainstDocument checks every reply of a JSON route that any test gets.
func (r *rig) holdAgainstDocument(request *http.Request, reply *httptest.ResponseRecorder) {
	_, pattern := r.routes.Handler(request)
	if method, path, known := strings.Cut(pattern, " "); known {
		responses := r.document.Paths.Value(path).GetOperation(method).Responses
		described := cmp.Or(responses.Status(reply.Code), responses.Default())
		mediaType, _, _ := strings.Cut(reply.Header().Get("Content-Type"), ";")
		if reply.Code == http.StatusNotModified || mediaType != "application/json" && described.Value.Content[mediaType] != nil {
			return
		}
		if err := described.Value.Content.Get("application/json").Schema.Value.VisitJSON(decode[any](reply)); err != nil {
			r.Errorf("%s gave %d, against the document: %.400s", pattern, reply.Code, err)
		}
	}
}

func TestTheDocumentHasAPage(t *testing.T) {
	each(t, func(r *rig) {
		for _, part := range []string{"PATCH /api/tasks/{id}", "dataTimestamp: time or null", "Paths in a task"} {
			r.expect(200, part, "GET /docs", "", "Authorization", "")
		}
	})
}

func TestMetricsShowWhatIsLateAndTheAlertsUseThem(t *testing.T) {
	each(t, func(r *rig) {
		r.expect(401, "", "GET /metrics", "", "Authorization", "")
		r.expect(200, "", "POST /api/tasks", "name=town&coverage="+triangle)
		must(0, standin.WriteModel(r.inbox, 3))
		r.expect(200, "", "POST /api/syncs", "path=.")
		r.catalyst.Deploy(standin.NewEntity(1, "scene", 1, 10))
		for _, line := range []string{
			`task_data_age_seconds{id="1",name="town"}`, `tasks{state="behind"} 1`, `sync_files_total{result="copied"} 3`, `queue_depth{queue="sync_copy"} 0`,
			`destination_paused{destination="event"} 1`, `deliveries_waiting{destination="event"} 1`, `deployments{state="underway"} 1`, "nodes 1",
		} {
			r.await("GET /metrics", "\nfreshet_"+line)
		}
		metrics := r.call("GET /metrics", "").Body.String()
		if regexp.MustCompile(`(?m)^freshet_(feed_lag|delivery_oldest_unsent)_seconds\S* 0$`).MatchString(metrics) {
			r.Errorf("an age is missing: %s", metrics)
		}
		for _, name := range regexp.MustCompile(`freshet_\w+`).FindAllString(string(must(os.ReadFile("../deploy/alerts.yml"))), -1) {
			if !strings.Contains(metrics, "# TYPE "+name+" ") {
				r.Errorf("an alert uses %s, which is no metric", name)
			}
		}
		r.expect(200, `"seat":1`, "GET /api/nodes", "")
	})
}
