package geofabrik

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"freshet/core/fault"
	"freshet/core/osm/area"
	"freshet/core/testenv"
)

var cachedIndex *Index

func realIndex(tb testing.TB) *Index {
	tb.Helper()
	path := testenv.Shared(tb, "data/osm/geofabrik/index-v1.json")
	if cachedIndex == nil {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		if cachedIndex, err = ReadIndex(data); err != nil {
			tb.Fatal(err)
		}
	}
	return cachedIndex
}

func collection(features ...string) []byte {
	return []byte(`{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`)
}

func indexOf(tb testing.TB, features ...string) *Index {
	tb.Helper()
	index, err := ReadIndex(collection(features...))
	if err != nil {
		tb.Fatal(err)
	}
	return index
}

func entryFor(id, name, path, geometry string) string {
	return fmt.Sprintf(`{"properties":{"id":%q,"name":%q,"urls":{"pbf":"http://127.0.0.1/%s-latest.osm.pbf"}},"geometry":%s}`, id, name, path, geometry)
}

func square(id string, x, y, side int) string {
	ring := fmt.Sprintf("[%[1]d,%[2]d],[%[3]d,%[2]d],[%[3]d,%[4]d],[%[1]d,%[4]d]", x, y, x+side, y+side)
	return entryFor(id, id, id, `{"type":"Polygon","coordinates":[[`+ring+`]]}`)
}

func ids(regions []*Region) string {
	var all []string
	for _, r := range regions {
		all = append(all, r.ID)
	}
	return strings.Join(all, " ")
}

func TestReadsTheRealIndex(t *testing.T) {
	index := realIndex(t)
	if got := len(index.Search("")); got != 509 {
		t.Errorf("got %d regions, want 509", got)
	}
	for id, want := range map[string]string{
		"togo":        "Togo|africa|africa/togo",
		"europe":      "Europe||europe",
		"us/new-york": "New York|north-america|north-america/us/new-york",
		"lodzkie":     "Województwo łódzkie (Łódź Voivodeship)|poland|europe/poland/lodzkie",
	} {
		r, ok := index.Region(id)
		if !ok || r.Name+"|"+r.Parent+"|"+r.Path != want {
			t.Fatalf("%s: got %+v, want %s", id, r, want)
		}
		if !strings.HasSuffix(r.PBF, r.Path+"-latest.osm.pbf") || !strings.HasSuffix(r.Updates, r.Path+"-updates") {
			t.Errorf("%s: got URLs %s and %s", id, r.PBF, r.Updates)
		}
	}
}

func TestOddEntries(t *testing.T) {
	index := indexOf(t,
		`{"properties":{"id":"no-file","urls":{}}}`, `{"properties":7}`, `null`,
		entryFor("no-outline", "Here &amp;<br />There", "europe/no-outline/no-outline", "null"),
		entryFor("hollow", "Hollow", "hollow", `{"type":"MultiPolygon","coordinates":[]}`),
		entryFor("bow", "Bow", "bow", `{"type":"Polygon","coordinates":[[[0,0],[4,4],[4,0],[0,4]]]}`))
	if got := ids(index.Search("")); got != "bow hollow no-outline" {
		t.Errorf("got regions %q", got)
	}
	r, err := index.Find("europe/no-outline")
	if err != nil || r.Name != "Here & There" || r.Path != "europe/no-outline" {
		t.Fatalf("got %+v, %v", r, err)
	}
	if _, err := r.Area(); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a missing outline gave %v", err)
	}
	if sources, err := index.Sources(parse(t, "0.1,1.9,0.2,2.1")); ids(sources) != "bow" {
		t.Errorf("inside an outline that crosses itself: got %q, %v", ids(sources), err)
	}
}

func TestRefusesWhatIsNoIndex(t *testing.T) {
	for _, text := range []string{"", "<html>", "{}", `{"features":[]}`, string(collection(square("a", 0, 0, 1)))[:80]} {
		if _, err := ReadIndex([]byte(text)); err == nil {
			t.Errorf("read %q", text)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(collection(square("a", 0, 0, 2), square("us/b", 1, 0, 2)), "US/b")
	f.Add(collection(entryFor("é", "<b>x</b> (y)", "e/e", "null")), "e")
	box := parse(f, "0.5,0.5,2.5,1.5")
	f.Fuzz(func(t *testing.T, data []byte, q string) {
		index, err := ReadIndex(data)
		if err != nil {
			return
		}
		if r, err := index.Find(q); err != nil && fault.CodeOf(err) != fault.Invalid || (r == nil) == (err == nil) {
			t.Errorf("Find gave %v, %v", r, err)
		}
		areas := []*area.Area{box}
		for _, r := range index.Search(q) {
			if found, err := index.Find(r.ID); found != r {
				t.Errorf("%q is not found by its ID: %v", r.ID, err)
			}
			if a, err := r.Area(); err == nil {
				areas = append(areas, a)
			}
		}
		for _, a := range areas {
			if sources, err := index.Sources(a); (len(sources) == 0) == (err == nil) || len(sources) > maxSources {
				t.Errorf("Sources gave %q, %v", ids(sources), err)
			}
		}
	})
}
