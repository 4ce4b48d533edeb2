package e2e

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/osm/replication"
	"freshet/core/testenv"
)

var origins = regexp.MustCompile(`https?://[^/"]+`)

// hostRealIndex serves Geofabrik's index with every address in it on loopback.
func hostRealIndex(t *testing.T) *upstream {
	t.Helper()
	index, up := readFile(t, testenv.Shared(t, "data/osm/geofabrik/index-v1.json")), newUpstream(t)
	up.addText(indexPath, origins.ReplaceAllLiteralString(string(index), up.URL))
	return up
}

const (
	postWKT     = `curl --data "name=test_region&coverage=Polygon ((-0.61 53.05, -0.22 51.92, -3.04 52.20, -0.61 53.05))&expirationDate=2020-05-01" http://localhost:1234/api/tasks`
	postGeoJSON = `curl --data 'name=test_region&coverage={"type":"Feature","geometry":{"type":"Polygon","coordinates":[[[-0.61,53.05],[-3.04,52.20],[-0.22,51.92],[-0.61,53.05]]]}, "properties": {"name": "GB"}}&expirationDate=2020-05-01' http://localhost:1234/api/tasks`
	postRegion  = `curl --data 'name=Togo&coverage=togo&updateInterval=10' http://localhost:1234/api/tasks`
	deleteFifth = `curl --data "id=5" -X DELETE http://localhost:1234/api/tasks`
)

// shell runs a curl line, changed in nothing but its port.
func (s *server) shell(line string) []byte {
	s.tb.Helper()
	testenv.Program(s.tb, "curl")
	port := s.url[strings.LastIndex(s.url, ":"):]
	return []byte(testenv.Run(s.tb, "env", "no_proxy=*", "sh", "-c", strings.Replace(line, ":1234/", port+"/", 1)))
}

func TestCurlLinesWorkAsTyped(t *testing.T) {
	t.Parallel()
	up, cutAt := hostRealIndex(t), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	lome := tempFile(t, "lome.opl", []byte("n1 v1 t"+cutAt.Format(time.RFC3339)+" x1.22 y6.17\n"))
	up.addSource(t, "/africa/togo-latest.osm.pbf", osmiumWrite(t, "cat", lome))
	up.planet.add(replication.State{Sequence: 1, Time: cutAt}, "")
	up.planet.moveHead(1)
	s := serve(t, up)

	for _, line := range []string{postWKT, postGeoJSON} {
		got := decode[task](t, s.shell(line))
		if got.Name != "test_region" || got.State != "expired" || got.Warning == "" || !strings.Contains(got.Coverage, "-3.04 52.2") {
			t.Errorf("%s\ngave %+v, want an expired task with a warning", line, got)
		}
	}
	if fetched := up.fetches(""); len(fetched) > 0 {
		t.Errorf("expired tasks caused requests: %v", fetched)
	}

	var togos []task
	for range 3 {
		togos = append(togos, decode[task](t, s.shell(postRegion)))
	}
	if got := togos[0]; got.URL != s.url+"/data/3_Togo.osm.pbf" || got.UpdateInterval != 10 || !slices.Equal(got.Sources, []string{"togo"}) {
		t.Errorf("%s\ngave %+v", postRegion, got)
	}
	s.settle(togos)
	s.mustServe(togos[2], lome)

	for _, want := range []int{http.StatusOK, http.StatusNotFound} {
		if got := s.shell(deleteFifth); decode[struct{ Status int }](t, got).Status != want {
			t.Errorf("%s\ngave %s, want %d", deleteFifth, got, want)
		}
	}
	if left := decode[[]task](t, get(t, s.url+"/api/tasks")); len(left) != 4 || left[3].ID != 4 || len(s.files("extracts/5")) > 0 {
		t.Errorf("want tasks 1 to 4 and their files alone, have %d tasks and %v", len(left), s.files("extracts/*"))
	}
}

func TestRealIndexPicksTheSource(t *testing.T) {
	t.Parallel()
	up := hostRealIndex(t)
	up.addText("/", "a source")
	s := serve(t, up)
	for path, coverages := range map[string][]string{
		"africa/togo":              {"togo", "TOGO", "africa/togo", "1.0,7.0,1.3,7.6"},
		"europe/georgia":           {"georgia", "GE", "europe/georgia", "44.7,41.65,44.9,41.8"},
		"north-america/us/georgia": {"us/georgia", "north-america/us/georgia", "-84.5,33.6,-84.3,33.9"},
		"europe/germany/bremen":    {"Bremen", "8.78,53.06,8.83,53.09"},
		"australia-oceania/fiji":   {"Fiji", "178.3,-18.2,178.6,-18.0", "179.8,-17.0,-179.8,-16.6"},
	} {
		for _, coverage := range coverages {
			body := get(t, s.url+"/api/estimate?"+url.Values{"coverage": {coverage}}.Encode())
			got := decode[struct{ Sources []struct{ URL string } }](t, body).Sources
			if len(got) != 1 || got[0].URL != up.URL+"/"+path+"-latest.osm.pbf" {
				t.Errorf("%s needs %v, want %s", coverage, got, path)
			}
		}
	}
	checkFetchedOnce(t, up, "", 1) // the index alone
}
