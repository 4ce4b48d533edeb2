package standin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
)

// Tests of a client prove little unless the stand-in refuses what the real one does.
func TestJobManagerIsStrict(t *testing.T) {
	const job, task = `{"resourceId":"m","version":"1","type":"t","parameters":{}`, `{"type":"t","parameters":{"paths":["a"]}`
	m := NewJobManager()
	for _, step := range []struct {
		method, path, body string
		want               int
	}{
		{"POST", "/jobs", job + `}`, 201},
		{"POST", "/jobs", job + `}`, 409},
		{"POST", "/jobs", job + `,"Domain":"3D"}`, 400},
		{"POST", "/jobs", job + `,"internalId":"m"}`, 400},
		{"POST", "/jobs", job + `,"tasks":[{"type":"t"}]}`, 400},
		{"POST", "/jobs/find", `{"statuses":["pending"]}`, 400},
		{"GET", "/jobs/7", ``, 400},
		{"GET", "/jobs/" + uuid.NewString(), ``, 404},
		{"PUT", "/jobs/ID", `{"percentage":null}`, 400},
		{"POST", "/jobs/ID/tasks", task + `,"number":1}`, 400},
		{"POST", "/jobs/ID/tasks", task + `,"description":"\u0000"}`, 400},
		{"POST", "/jobs/ID/tasks", task + `,"description":"\\u0000"}`, 201},
		{"POST", "/jobs/ID/tasks", task + `}`, 201},
		{"POST", "/jobs/ID/tasks", task + `}`, 201},
		{"POST", "/jobs/ID/reset", `{}`, 400},
		{"PUT", "/jobs/ID", `{"status":"Failed"}`, 200},
		{"POST", "/jobs/ID/reset", `{}`, 200},
		{"POST", "/tasks/abort/ID", ``, 200},
		{"POST", "/tasks/abort/ID", ``, 400},
		{"POST", "/jobs", job + `}`, 201},
	} {
		if jobs := m.Jobs(); len(jobs) > 0 {
			step.path = strings.Replace(step.path, "ID", jobs[0].ID, 1)
		}
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), step.method, step.path, strings.NewReader(step.body))
		r.Header = http.Header{"Content-Type": {"application/json"}}
		if m.ServeHTTP(w, r); w.Code != step.want {
			t.Errorf("%v: got %d %s", step, w.Code, w.Body)
		}
	}
	if jobs := m.Jobs(); len(jobs) != 2 || jobs[0].TaskCount != 3 || jobs[0].AbortedTasks != 3 || jobs[0].Tasks[2].Paths()[0] != "a" {
		t.Errorf("the jobs are %+v", jobs)
	}
}
