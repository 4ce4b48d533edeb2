package geofabrik

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/testenv"
)

var sourceCases = []struct{ name, area, want string }{
	{"inland Togo", "1.0,8.0,1.2,8.2", "togo"},
	{"Tbilisi", "44.7,41.65,44.9,41.8", "georgia"},
	{"Atlanta", "-84.5,33.6,-84.3,33.9", "us/georgia"},
	{"central Bremen", "8.78,53.06,8.83,53.09", "bremen"},
	{"Bremen and Bremerhaven, with the land between", "8.58,53.06,8.83,53.55", "niedersachsen"},
	{"Viti Levu", "POLYGON((177.2 -18.3,178.7 -18.3,178 -17.2,177.2 -18.3))", "fiji"},
	{"Taveuni, across the antimeridian", "POLYGON((179.8 -17,-179.8 -17,-179.8 -16.6,179.8 -16.6))", "fiji"},
	{"Wellington to the Chatham Islands", "174,-44.5,-176,-41", "new-zealand"},
	{"Basel's three countries", "7.45,47.45,7.75,47.68", "alsace freiburg-regbez switzerland"},
	{"Strasbourg and Kehl", "7.68,48.52,7.88,48.63", "alsace freiburg-regbez"},
	{"a triangle over England", "Polygon ((-0.61 53.05, -0.22 51.92, -3.04 52.20, -0.61 53.05))", "england"},
	{"the Strait of Gibraltar", "-5.9,35.7,-5.2,36.2", "andalucia morocco"},
	{"Maseru, in the hole of South Africa", "27.6,-29.5,27.8,-29.3", "lesotho"},
	{"Lomé and open sea", "1.25,1,1.3,6.2", "ghana togo"},
	{"open sea that only the continent holds", "1.1,1,1.3,2", "africa"},
	{"a box around Belgium", "2.51,49.49,6.41,51.51", "belgium champagne-ardenne duesseldorf-regbez koeln-regbez limburg lorraine luxembourg " +
		"noord-brabant nord-pas-de-calais picardie rheinland-pfalz saarland zeeland"},
	{"a box around Sri Lanka", "79.5,5.8,82,9.9", "southern-zone sri-lanka"},
	{"a box around Togo", "-0.15,6.1,1.81,11.14", "benin burkina-faso ghana togo"},
	{"a box around Kosovo", "20.01,41.85,21.79,43.27", "albania kosovo macedonia montenegro serbia"},
	{"a box around Tunisia", "7.52,30.23,11.6,37.55", "algeria isole libya tunisia"},
	{"Curaçao, which only its continent holds, and the coast of Venezuela", "-69.2,11.3,-68.7,12.4", "central-america venezuela"},
	{"a few centimetres of Monaco", "7.42,43.735,7.4200001,43.7350001", "monaco"},
	{"most of Europe", "-5,42,25,58", "europe"},
}

func TestSources(t *testing.T) {
	index := realIndex(t)
	for _, c := range sourceCases {
		sources, err := index.Sources(parse(t, c.area))
		if got := ids(sources); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestEveryOutlinePicksItsOwnRegion(t *testing.T) {
	index := realIndex(t)
	for _, r := range index.Search("") {
		outline, err := r.Area()
		if err != nil {
			t.Fatal(err)
		}
		stored, err := area.Load(outline.String())
		if err != nil {
			t.Fatal(err)
		}
		if sources, err := index.Sources(stored); ids(sources) != r.ID {
			t.Errorf("%s: got %q, %v", r.ID, ids(sources), err)
		}
	}
}

func TestPublishedPolyPicksItsOwnRegion(t *testing.T) {
	for _, id := range []string{"bremen", "fiji"} {
		text, err := os.ReadFile(testenv.Shared(t, "data/osm/coverage/"+id+".poly"))
		if err != nil {
			t.Fatal(err)
		}
		if sources, err := realIndex(t).Sources(parse(t, string(text))); ids(sources) != id {
			t.Errorf("%s: got %q, %v", id, ids(sources), err)
		}
	}
}

func TestUncoveredAreas(t *testing.T) {
	squares := []string{square("far", 40, 0, 1)}
	for n, id := range strings.Fields("a b c d e f g h i j k l m n o p q") {
		squares = append(squares, square(id, n, 0, 1))
	}
	// A ring of regions holds the outline of an area, but not its middle.
	squares = append(squares, square("west", 20, 1, 3), square("east", 24, 1, 3), square("south", 22, -1, 3), square("north", 22, 3, 3))
	index := indexOf(t, squares...)
	if sources, err := index.Sources(parse(t, "0.5,0.2,15.5,0.8")); len(sources) != 16 {
		t.Errorf("sixteen regions: got %q, %v", ids(sources), err)
	}
	sliver := parse(t, "40.5,0.5,41.001,0.6")
	if sources, err := index.Sources(sliver); ids(sources) != "far" || Uncovered(sliver, sources) == nil {
		t.Errorf("a sliver in no region: got %q, %v, or it went unnoticed", ids(sources), err)
	}
	for text, want := range map[string]string{
		"0.5,0.2,16.5,0.8":  "more than 16",
		"60,60,61,61":       "no Geofabrik region covers",
		"22.7,1.7,24.3,3.3": "no Geofabrik region covers the area at longitude 2",
	} {
		_, err := index.Sources(parse(t, text))
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "osm-source") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// The check is independent of how Sources samples an area.
func TestSourcesHoldEveryPointOfLand(t *testing.T) {
	index := realIndex(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		low := osm.Point{Lon: random.Int32N(25 * osm.Degree), Lat: 42*osm.Degree + random.Int32N(12*osm.Degree)}
		side := 1 + random.Int32N(2*osm.Degree)
		sources, err := index.Sources(area.FromBox(osm.Box{Min: low, Max: osm.Point{Lon: low.Lon + side, Lat: low.Lat + side}}))
		if err != nil {
			t.Fatal(err)
		}
		for range 2000 {
			p := osm.Point{Lon: low.Lon + random.Int32N(side), Lat: low.Lat + random.Int32N(side)}
			if slices.ContainsFunc(sources, func(r *Region) bool { return r.outline.Contains(p) }) {
				continue
			}
			if smallest := holder(index.near(area.FromBox(osm.NoBox.Extend(p).Extend(low))), p); smallest != nil && index.isLand(p, smallest) {
				t.Fatalf("%v is in %s, and in none of %s", p, smallest.ID, ids(sources))
			}
		}
	}
}

func TestNeighboursComeNearestFirst(t *testing.T) {
	index := realIndex(t)
	for _, c := range []struct {
		source   string
		lon, lat float64
		want     string
	}{
		{"alsace", 7.80, 48.574, "freiburg-regbez karlsruhe-regbez"},
		{"monaco", 7.4167, 43.733, "provence-alpes-cote-d-azur nord-ovest"},
		{"togo", 1.0, 8.1, ""},
	} {
		source, _ := index.Region(c.source)
		place := osm.Point{Lon: int32(c.lon * osm.Degree), Lat: int32(c.lat * osm.Degree)}
		if got := ids(index.Neighbours([]osm.Point{place}, []*Region{source})); got != c.want {
			t.Errorf("from %s at %v: got %q, want %q", c.source, place, got, c.want)
		}
	}
}

func BenchmarkSources(b *testing.B) {
	index := realIndex(b)
	for _, c := range sourceCases {
		b.Run(c.name, func(b *testing.B) {
			a := parse(b, c.area)
			for b.Loop() {
				if _, err := index.Sources(a); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func parse(tb testing.TB, text string) *area.Area {
	tb.Helper()
	a, err := area.Parse([]byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return a
}
