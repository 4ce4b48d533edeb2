package handlers_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/outbox"
	"freshet/core/store"
	"freshet/core/submission"
	"freshet/core/testenv"
	"freshet/handlers"
	"freshet/web"
)

const (
	base  = "https://maps.example/osm"
	token = "let-me-in"
)

// rig is a whole server behind a path prefix, called with the token.
type rig struct {
	*testing.T
	server    http.Handler
	features  handlers.Overview
	document  *openapi3.T
	routes    *http.ServeMux // of the document
	editor    *model.Editor
	planet    *standin.Planet
	inbox     string
	catalyst  *standin.Catalyst
	sns       *standin.SNS
	nominatim *standin.Nominatim
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func each(t *testing.T, test func(*rig)) {
	t.Parallel()
	clustertest.Each(t, func(t *testing.T, node *cluster.Node) { run(t, node, test) })
}

// onSQLite is for tests in which SQL is not the point.
func onSQLite(t *testing.T, test func(*rig)) {
	t.Parallel()
	run(t, clustertest.Open(t, "", t.TempDir()), test)
}

func run(t *testing.T, node *cluster.Node, test func(*rig)) {
	database := node.DB
	r := &rig{T: t, editor: model.NewEditor(1, 100), inbox: t.TempDir(), catalyst: standin.NewCatalyst(), sns: standin.NewSNS()}
	r.planet = standin.NewPlanet(r.editor.World, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	r.planet.AddRegion("land", osm.Box{Max: osm.Point{Lon: model.Side * osm.Degree, Lat: model.Side * osm.Degree}})
	r.nominatim = &standin.Nominatim{Gap: time.Second, Places: []standin.Place{{OSMType: "relation", ID: 7, Name: "Old Vale <b>", Kind: "county", Geometry: geometry}}}
	hosts := http.NewServeMux()
	hosts.Handle("/", r.planet)
	hosts.Handle("/content/", r.catalyst)
	hosts.Handle(standin.NominatimPath+"/", r.nominatim)
	hosts.Handle("POST /{$}", r.sns)
	upstream := httptest.NewServer(hosts)
	defer upstream.Close()

	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	runner := must(jobs.New(t.Context(), node, log))
	box := must(outbox.New(outbox.Config{Destinations: []outbox.Destination{{
		Name: ledger.EventTopic, SNS: "arn:aws:sns:us-east-1:123456789012:events", Endpoint: upstream.URL, AccessKeyID: "test", SecretAccessKey: "test",
	}}}, database, runner, log))
	r.catalyst.Snapshot()
	site := handlers.Site{PublicURL: must(url.Parse(base)), Submissions: submission.NewStore(database)}
	features := handlers.Overview{
		Site: site, Jobs: runner, Accounts: auth.New(database), Ready: node.Ready,
		Extracts: must(extract.New(t.Context(), extract.Config{
			DataDir: t.TempDir(), PublicURL: base, IndexURL: upstream.URL + standin.IndexPath, ReplicationURL: upstream.URL + standin.FeedPath,
			GeocoderURL: upstream.URL + standin.NominatimPath, UserAgent: "freshet/test", Outbox: box,
			Workers: 2, MaxDownload: 1 << 30, KeepVersions: 2, KeepDiffs: time.Hour, SourceCheck: time.Hour,
		}, database, runner, log)),
		Ledger: handlers.Ledger{Site: site, Outbox: box, Service: must(ledger.New(t.Context(), ledger.Config{
			DataDir: t.TempDir(), Servers: []string{upstream.URL + "/content"}, Store: must(store.Open(store.Spec{URL: t.TempDir()})),
			Topics: []string{ledger.EventTopic}, Poll: time.Second, SnapshotCheck: 200 * time.Millisecond, Backoff: time.Second,
		}, database, box, runner, log))},
		Syncs: must(filesync.New(filesync.Config{
			DataDir: t.TempDir(), Source: "in", Destination: "out", BatchSize: 1, MaxConcurrency: 1, Workers: 1, Keep: time.Hour,
			Stores: map[string]store.Store{"in": must(store.Open(store.Spec{URL: r.inbox})), "out": must(store.Open(store.Spec{URL: t.TempDir()}))},
		}, database, runner, log)),
	}
	r.server = web.New(web.Options{Features: features, Tokens: []string{token}, Log: log})
	r.features = features
	r.readDocument()
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	defer func() { stop(); must(0, <-done) }()
	test(r)
}

// call takes "METHOD target", and headers as names and values in turn.
func (r *rig) call(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(r.Context(), method, "https://maps.example"+strings.TrimPrefix(target, base), strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply := httptest.NewRecorder()
	r.server.ServeHTTP(reply, request)
	r.holdAgainstDocument(request, reply)
	return reply
}

// expect calls, and checks the status and a part of the body.
func (r *rig) expect(status int, part, line, body string, headers ...string) *httptest.ResponseRecorder {
	r.Helper()
	reply := r.call(line, body, headers...)
	if reply.Code != status || !strings.Contains(reply.Body.String(), part) {
		r.Errorf("%s %.80q: got %d %.600q, want %d with %q", line, body, reply.Code, reply.Body, status, part)
	}
	return reply
}

func (r *rig) await(line, part string) {
	r.Helper()
	testenv.Eventually(r.T, func() string {
		body := r.call(line, "").Body.String()
		return testenv.Unless(strings.Contains(body, part), "%s lacks %s: %s", line, part, body)
	})
}

type object = map[string]any

func decode[T any](reply *httptest.ResponseRecorder) (value T) {
	must(0, json.Unmarshal(reply.Body.Bytes(), &value))
	return value
}
