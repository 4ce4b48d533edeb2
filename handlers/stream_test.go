package handlers_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// stallingReader calls stall before it takes the first bytes of a reply.
type stallingReader struct {
	*httptest.ResponseRecorder
	stall func()
}

func (w stallingReader) Write(p []byte) (int, error) {
	if w.Body.Len() == 0 {
		w.stall()
	}
	return w.ResponseRecorder.Write(p)
}

func circle(corners int) string {
	points := make([]string, corners+1)
	for i := range points {
		y, x := math.Sincos(2 * math.Pi * float64(i%corners) / float64(corners))
		points[i] = fmt.Sprintf("%.6f %.6f", 3+x, 3+y)
	}
	return "POLYGON((" + strings.Join(points, ",") + "))"
}

// A list that lacks the task deleted during the stall had not been read ahead.
func TestListsAreReadOnlyAsFastAsTheyAreSent(t *testing.T) {
	each(t, func(r *rig) {
		last := 110
		for i := range last {
			corners := 200
			if i == 1 {
				corners = 4000 // more than a batch holds
			}
			r.expect(200, "", "POST /api/tasks", "name=town&expirationDate=2020-01-01&coverage="+circle(corners))
		}
		for path, item := range map[string]string{"/api/tasks": `"name":"town"`, "/api/areas": `"name":"town"`, "/tasks/areas.svg": "<path "} {
			request := httptest.NewRequestWithContext(r.Context(), http.MethodGet, path, nil)
			reader := stallingReader{httptest.NewRecorder(), func() {
				r.expect(200, "", fmt.Sprint("DELETE /api/tasks/", last), "")
				last--
			}}
			r.server.ServeHTTP(reader, request)
			r.holdAgainstDocument(request, reader.ResponseRecorder)
			if got := strings.Count(reader.Body.String(), item); got != last {
				r.Errorf("%s has %d tasks, want %d", path, got, last)
			}
		}
	})
}
