package web

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

var jsonPath = regexp.MustCompile(`^/(api/|ingestion|job|healthz|liveness|replication/.*gz)`)

func TestEveryChangeRefusesAnUnknownField(t *testing.T) {
	f, admin, checked := newFixture(t, local, testToken), "Authorization: Bearer "+testToken, 0
	for _, r := range f.echo.Routes() {
		if r.Method == "GET" || r.Method == "HEAD" || strings.HasPrefix(r.Path, "/test/") {
			continue
		}
		checked++
		line := r.Method + " " + r.Path
		f.expect(400, `no field \"colour\"`, line+"?colour=red", "", admin)
		if r.Path != "/jobOperations/delete" {
			f.expect(400, `no field \"colour\"`, line, "colour=", admin)
			f.expect(400, `no field \"colour\"`, line, `{"colour": null}`, admin)
		}
	}
	if checked < 30 {
		t.Errorf("only %d routes were found", checked)
	}
}

func TestTheDocumentHasEveryJSONRouteAndNoOther(t *testing.T) {
	f := newFixture(t, local, testToken)
	doc, err := openapi3.NewLoader().LoadFromData(f.call("GET /api/openapi.json", "").Body.Bytes())
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	var routed, described []string
	for _, r := range f.echo.Routes() {
		if jsonPath.MatchString(r.Path) && r.Method != "HEAD" {
			routed = append(routed, r.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(r.Path, "{$1}"))
		}
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			described = append(described, method+" "+path)
			if guarded := f.call(method+" "+path, "").Code == 401; guarded != (operation.Security != nil) {
				t.Errorf("%s %s needs the token: %v", method, path, guarded)
			}
		}
	}
	slices.Sort(routed)
	if slices.Sort(described); !slices.Equal(routed, described) {
		t.Errorf("the routes are\n%q, and the document has\n%q", routed, described)
	}
}
