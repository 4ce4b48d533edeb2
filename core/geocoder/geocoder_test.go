package geocoder

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/fault"
)

const gap = 100 * time.Millisecond

var places = []standin.Place{
	{OSMType: "relation", ID: 7, Name: "Vale, Land", Kind: "state_district", Geometry: `{"type":"Polygon","coordinates":[[[1,2],[5,2],[1,6],[1,2]]]}`},
	{OSMType: "way", ID: 7, Name: "Vale Park, Land", Kind: "park", Geometry: `{"type":"Polygon","coordinates":[[[2,3],[4,3],[2,5],[2,3]]]}`},
	{OSMType: "relation", ID: 8, Name: "River, Land", Kind: "river", Geometry: `{"type":"LineString","coordinates":[[1,1],[2,2]]}`},
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + standin.NominatimPath + "/"
}

func quick(url string, database *db.DB) *Geocoder {
	g := New(url, "freshet/test", database)
	g.turns.gap = gap
	return g
}

func TestNodesShareOnePaceAndOneCache(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		nominatim := &standin.Nominatim{Places: places, Gap: gap}
		url := serve(t, nominatim)
		want := []Place{{"Vale, Land", "state district", 7, "1,2,5,6"}, {"Vale Park, Land", "park", 0, "2,3,4,5"}}
		var users sync.WaitGroup
		for query, want := range map[string][]Place{"vale": want, " VALE\r\n": want, "vale  park": want[1:], "r7": want[:1], "a&b=c": nil} {
			for range 2 {
				users.Go(func() {
					if got, err := quick(url, database).Search(t.Context(), query); err != nil || !slices.Equal(got, want) {
						t.Errorf("%q: got %v, %v; want %v", query, got, err, want)
					}
				})
			}
		}
		if users.Wait(); nominatim.Requests() != 4 {
			t.Errorf("four different queries took %d requests", nominatim.Requests())
		}
	})
}

func TestOutlinesAndRefusalsAreCachedForAWeek(t *testing.T) {
	t.Parallel()
	nominatim, database := &standin.Nominatim{Places: places, Gap: gap}, dbtest.Open(t, "", t.TempDir())
	g := quick(serve(t, nominatim), database)
	for round := range 2 {
		if g.HasOutline(t.Context(), 7) != (round == 1) {
			t.Errorf("HasOutline is wrong in round %d", round)
		}
		if outline, _, err := g.Outline(t.Context(), 7); err != nil || outline.WKT() != "POLYGON((1 2,5 2,1 6,1 2))" {
			t.Errorf("got %v, %v", outline, err)
		}
		for id, cause := range map[int64]string{8: "lines enclose no area", 9: "knows only named"} {
			if _, _, err := g.Outline(t.Context(), id); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), cause) {
				t.Errorf("relation %d: got %v, want %q", id, err, cause)
			}
		}
	}
	if nominatim.Requests() != 3 {
		t.Errorf("three relations took %d requests", nominatim.Requests())
	}
	if _, err := database.Exec(t.Context(), `UPDATE geocoder_cache SET fetched_at = $1`, time.Now().Add(-cacheLife)); err != nil || g.HasOutline(t.Context(), 7) {
		t.Errorf("an old outline is still used (%v)", err)
	}
}

func TestAFailureIsNamedAndARefusalPausesEveryNode(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status   int
		cause    string
		requests int64
	}{{200, "does not answer as Nominatim", 2}, {404, "404", 2}, {403, "403", 1}, {429, "429", 1}} {
		var requests atomic.Int64
		url, database := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			http.Error(w, "<p>Sorry", c.status)
		})), dbtest.Open(t, "", t.TempDir())
		if _, err := quick(url+"?key=secret", database).Search(t.Context(), "vale"); fault.CodeOf(err) != fault.Unavailable ||
			!strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%d: got %v", c.status, err)
		}
		other := quick(url, database)
		if c.requests == 1 {
			other.turns.patience = 3 * gap
		}
		if _, err := other.Search(t.Context(), "vale"); err == nil || requests.Load() != c.requests {
			t.Errorf("%d: got %v after %d requests", c.status, err, requests.Load())
		}
	}
}

func TestWithNoServerItSaysSo(t *testing.T) {
	if _, err := New("", "", nil).Search(t.Context(), "vale"); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), "geocoder-url") {
		t.Errorf("got %v", err)
	}
}

func TestRelationsAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[int64][]string{
		9407: {
			"relation/9407", "r9407", "R9407\r\n", "Relation: 9407", "rel 9407", "osm.org/relation/9407",
			"https://www.openstreetmap.org/relation/9407#map=11/42.5/1.6", "http://openstreetmap.org/browse/relation/9407/history",
		},
		0: {"9407", "r", "r0", "r94o7", "way/9407", "romania", "https://example.org/relation/9407", "r" + strings.Repeat("9", 19)},
	} {
		for _, text := range texts {
			if got, ok := ParseRelation(text); got != want || ok != (want != 0) {
				t.Errorf("%q: got %d, %v", text, got, ok)
			}
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(`[{"osm_type":"relation","osm_id":"7","boundingbox":["2","6","1","5"],"geojson":` + places[0].Geometry + `}]`)
	f.Fuzz(func(t *testing.T, reply string) {
		var entries []entry
		if json.Unmarshal([]byte(reply), &entries) != nil {
			return
		}
		if outline := outlineOf(entries); (outline.Text == "") == (outline.Problem == "") || len(placesOf(entries)) != len(entries) {
			t.Errorf("got %+v and %v", outline, placesOf(entries))
		}
	})
}

func FuzzParseRelation(f *testing.F) {
	f.Add("https://osm.org/relation/9407#map")
	f.Fuzz(func(t *testing.T, text string) {
		id, ok := ParseRelation(text)
		if again, _ := ParseRelation(Place{Relation: id}.Coverage()); ok && (again != id || !strings.Contains(text, fmt.Sprint(id))) {
			t.Errorf("%q is %d, which reads back as %d", text, id, again)
		}
	})
}
