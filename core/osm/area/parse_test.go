package area

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/testenv"
)

const (
	triangle     = "POLYGON((1 2,3 2,1 4.5,1 2))"
	triangleJSON = `{"type":"Polygon","coordinates":[[[1,2],[3,2],[1,4.5],[1,2]]]}`
	trianglePoly = "polygon\n1\n   1 2\n   3 2\n   1 4.5\n   1 2\nEND\nEND\n"
	holed        = "MULTIPOLYGON(((0 0,9 0,9 9,0 9,0 0),(1 1,1 2,2 1,1 1)),((20 0,21 0,20 1,20 0)))"
)

// spellings lists, for a stored form, texts that must give it.
var spellings = map[string][]string{
	triangle: {
		triangle, triangleJSON, trianglePoly,
		"  polygon  ( (1\t2 , 3\u00a02,\n1 4.5) ) ;",
		"POLYGON((1 2,1 4.5,3 2,3 2,1 2))",
		"POLYGON((+1.00000004 2e0,2.99999996 2,1 4.5))",
		"srid=4326; Polygon((1 2 7,3 2 7,1 4.5 7,1 2 8))",
		"POLYGON Z((1 2 7,3 2 7,1 4.5 7))", "POLYGONM((1 2 7,3 2 7,1 4.5 7))", "MultiPolygon ZM (((1 2 7 8,3 2 7 8,1 4.5 7 8)))",
		"GEOMETRYCOLLECTION(POINT(9 9),POLYGON EMPTY," + triangle + ")",
		`{"type":"Feature","id":[],"properties":{"a":"[[[\"("},"geometry":` + triangleJSON + `}`,
		`{"type":"FeatureCollection","crs":{"type":"name"},"features":[{"type":"Feature","geometry":null},{"type":"Feature","geometry":` + triangleJSON + `}]}`,
		`{"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[9,9]},` + triangleJSON + `]}`,
		`{"type":"multipolygon","coordinates":[[[[1,2,100],[1,4.5],[3,2,100]]]]}`,
		"\nring\n\t1.0E+00\t2\n\n3 2\n1 4.5\nend\nEnd", "{name}\r1\r1 2\r3 2\r1 4.5\rEND\rEND\r",
	},
	holed: {
		holed,
		"n\n1\n0 0\n9 0\n9 9\n0 9\nEND\n2\n20 0\n21 0\n20 1\nEND\n!3\n1 1\n2 1\n1 2\nEND\nEND",
		"n\n!3\n1 1\n2 1\n1 2\nEND\n1\n0 0\n9 0\n9 9\n0 9\nEND\nEND\nsecond\n1\n20 0\n21 0\n20 1\nEND\nEND",
	},
	"-1.5,2,3,4":       {"-1.5,2,3,4", "[-1.5, 2, 3, 4]", "( -1.5 2 3 4 )", "−1.5; 2; 3; 4", "-1.5,2\n3,4"},
	"170,-20,-170,-10": {"170,-20,-170,-10", "170,-20,190,-10", "-190,-20,-170,-10"},
	"-180,0,-170,1":    {"180,0,-170,1", "180,0,190,1"},
	"170,0,180,1":      {"170,0,-180,1"},
	"-180,-90,180,90":  {"-180,-90,180,90", "-200,-90,200,90"},
}

func parse(tb testing.TB, text string) *Area {
	tb.Helper()
	a, err := Parse([]byte(text))
	if err != nil {
		tb.Fatalf("%.100q: %v", text, err)
	}
	return a
}

func at(lon, lat float64) osm.Point { return nearest(lon*osm.Degree, lat*osm.Degree).point() }

func TestSpellings(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
			for _, saved := range []string{text, "\ufeff" + text, little, big, " " + strings.ReplaceAll(text, "\n", " \r\n") + "\r\n"} {
				if got := parse(t, saved).String(); got != want {
					t.Errorf("%q: got %s, want %s", saved, got, want)
				}
			}
		}
	}
}

func TestShapes(t *testing.T) {
	pacific, elsewhere := []osm.Point{at(175, 5), at(180, 5), at(-180, 5), at(-175, 5)}, []osm.Point{at(0, 5), at(169, 5), at(-169, 5)}
	for _, c := range []struct {
		text    string
		parts   int
		in, out []osm.Point
	}{
		{"170,0,-170,10", 2, pacific, elsewhere},
		{"POLYGON((170 0,190 0,190 10,170 10))", 2, pacific, elsewhere},
		{"POLYGON((-190 0,-170 0,-170 10,-190 10))", 2, pacific, elsewhere},
		{"POLYGON((170 0,-170 0,-170 10,170 10))", 2, pacific, elsewhere},
		{"POLYGON((-170 0,-180 0,180 0,170 0,170 10,180 10,-170 10))", 2, pacific, elsewhere},
		{"MULTIPOLYGON(((170 0,180 0,180 10,170 10)),((-180 0,-170 0,-170 10,-180 10)))", 2, pacific, elsewhere},
		{"POLYGON((170 0,-170 0,-170 10,170 10),(-179 1,179 1,179 2,-179 2),(-175 7,-174 7,-174 9))", 2, pacific, []osm.Point{at(179.5, 1.5), at(-179.5, 1.5), at(-174.2, 7.5)}},
		{"POLYGON((-180 -90,180 -90,180 90,-180 90))", 1, slices.Concat(pacific, elsewhere), nil},
		{"POLYGON((-179.9 -85,179.9 -85,179.9 85,-179.9 85))", 1, elsewhere, []osm.Point{at(180, 0)}},
		{"POLYGON((-180 -90,180 -90,180 -60,120 -65,0 -60,-120 -65,-180 -60))", 1, []osm.Point{at(0, -80)}, elsewhere},
		{"POLYGON((-25 0,170 0,170 10,-25 10))", 1, []osm.Point{at(90, 5)}, pacific},
		{"MULTIPOLYGON(((0 0,2 0,2 2,0 2)),((1 1,3 1,3 3,1 3)))", 1, []osm.Point{at(1.5, 1.5), at(2.5, 2.5)}, []osm.Point{at(2.5, 0.5)}},
		{"POLYGON((0 0,1 1,2 2,2 0,1 1,0 2))", 2, []osm.Point{at(0.1, 1), at(1.9, 1)}, []osm.Point{at(1, 0.1)}},
		{"POLYGON((0 0,4 4,4 1,5 1,4 4,9 4,0 9))", 2, []osm.Point{at(1, 5), at(4.1, 1.5)}, []osm.Point{at(3, 1)}},
		{"POLYGON((0 0,1 1,1 2,2 1,1 1,0 0,9 0,20 0,9 0,0 9))", 1, []osm.Point{at(3, 3)}, []osm.Point{at(1.2, 1.2), at(20, 0)}},
		{"POLYGON((0 0,4 0,2 0,2 2))", 1, []osm.Point{at(1.5, 1)}, []osm.Point{at(3, 0)}},
		{"POLYGON((0 0,4 0,0 4),(5 5,6 5,5 6))", 2, []osm.Point{at(1, 1), at(5.1, 5.1)}, nil},
		{"POLYGON((1 1,7 1,1 7),(0 0,9 0,0 9),(4 4,2 3,3 2))", 2, []osm.Point{at(0.5, 0.5), at(3, 3)}, []osm.Point{at(1.5, 1.5)}},
		{"POLYGON((0 0,9 0,0 9),(9 0,0 0,0 9))", 1, []osm.Point{at(1, 1)}, nil},
		{"POLYGON((0 0,9 0,9 9,0 9),(1 1,4 1,4 4,1 4),(3 3,6 3,6 6,3 6),(7 1,9.1 2,7 3))", 1, []osm.Point{at(8, 8)}, []osm.Point{at(3.5, 3.5), at(5, 5), at(8, 2), at(9.05, 2)}},
		{"POLYGON((0 0,9 0,9 9,4 9,4.1 9.1,4.1 8.9,0 8))", 2, []osm.Point{at(5, 5), at(4.09, 9.05)}, nil},
		{"POLYGON((-170 -70,-60 -65,60 -68,170 -72))", 1, []osm.Point{at(0, -89), at(179, -80)}, elsewhere},
		{"POLYGON((170 0,-180 0,-180 10,175 10))", 1, []osm.Point{at(179, 5)}, elsewhere},
		{"POLYGON((-180 0,180 0,175 5,180 10))", 1, []osm.Point{at(179, 5)}, []osm.Point{at(170, 1)}},
		{fan(100), 100, []osm.Point{at(0.00001, -0.001)}, []osm.Point{at(0.00007, -0.001)}},
		{"MULTIPOLYGON(((0 0,1 0,1 1,0 1)),((1 0,2 0,2 1,1 1)))", 1, []osm.Point{at(1, 0.5)}, nil},
		{"MULTIPOLYGON(((0 0,9 0,0 9)),((0 0,9 0,0 9)),((1 1,2 1,1 2)))", 1, []osm.Point{at(1.1, 1.1), at(4, 4)}, nil},
	} {
		a := parse(t, c.text)
		if len(a.Boxes()) != c.parts {
			t.Errorf("%s: got %s, want %d parts", c.text, a, c.parts)
		}
		for _, p := range slices.Concat(c.in, c.out) {
			if want := slices.Contains(c.in, p); a.Contains(p) != want {
				t.Errorf("%s: Contains(%v) is not %v", c.text, p, want)
			}
		}
		checkStoredForm(t, a)
	}
}

// circle is the WKT of a wavy ring around 10°E 50°N.
func circle(points int) string {
	positions := make([]string, points)
	for n := range positions {
		angle := 2 * math.Pi * float64(n) / float64(points)
		radius := 1 + math.Sin(37*angle)/5
		positions[n] = fmt.Sprintf("%.7f %.7f", 10+radius*math.Cos(angle), 50+radius*math.Sin(angle))
	}
	return "POLYGON((" + strings.Join(positions, ",") + "," + positions[0] + "))"
}

// lattice is the WKT of thin strips that each cross half of the others.
func lattice(strips int) string {
	var parts []string
	for n := range strips / 2 {
		from, to := float64(n)/100, float64(n)/100+0.005
		parts = append(parts, fmt.Sprintf("((%[1]f -1,%[2]f -1,%[2]f 20,%[1]f 20)),((-1 %[1]f,-1 %[2]f,20 %[2]f,20 %[1]f))", from, to))
	}
	return "MULTIPOLYGON(" + strings.Join(parts, ",") + ")"
}

// fan is the WKT of triangles that all share one corner.
func fan(triangles int) string {
	parts := make([]string, triangles)
	for n := range parts {
		parts[n] = fmt.Sprintf("((0 -1,0.%04[1]d 0,0.%04[1]d5 0))", n)
	}
	return "MULTIPOLYGON(" + strings.Join(parts, ",") + ")"
}

func TestRefusals(t *testing.T) {
	for want, texts := range map[string][]string{
		"itself at longitude 1, latitude 1":    {"POLYGON((0 0,2 2,2 0,0 2))"},
		"itself at longitude -179, latitude 1": {"POLYGON((179 0,-177 2,-177 0,179 2))"},
		"looks like metres":                    {"POLYGON((1108158 7089488,1109408 7091932,1111213 7089488))", "1108158,7089488,1109408,7091932"},
		"latitude -122 is outside":             {"POLYGON((47 -122,48 -122,47 -121))", "47,-122,48,-121"},
		"longitude 200 is outside":             {"POLYGON((200 0,210 0,200 1))", "200,0,210,1"},
		"longitude 400 is outside":             {"POLYGON((0 0,400 0,0 1))"},
		"more than 360 degrees":                {"POLYGON((-200 0,200 0,0 1))"},
		"is empty":                             {"", "POLYGON EMPTY", `{"type":"FeatureCollection","features":[]}`, `{"type":"Polygon","coordinates":[[]]}`, "1,2,1,3", "name\nEND"},
		"not in one line":                      {"POLYGON((0 0,1 1,2 2))", "POLYGON((0 0,0.00000001 0,0 0.00000001))"},
		"points and lines":                     {"point(1 2)", "LINESTRING(0 0,1 1,1 0)", `{"type":"Point","coordinates":[1,2]}`},
		`has no "type"`:                        {`{"coordinates":[]}`},
		"north of its north":                   {"1,4,2,3"},
		"are swapped":                          {"1.54,42.5,1.51,42.52", "10,40,-5,50", "-66,24,-125,49", "179,40,19,80"},
		"but this has 8":                       {"7,4 43,7 7,5 43,8"},
		"WKT cannot be read":                   {"POLYGON((0 0,1 0", "POLYGON((0 0,1 0 1 1,0 1))", "POLYGON((0,5 0,1 0,1 1))", triangle + ",((0 0,1 0,0 1))"},
		"at line 2":                            {"{\n,}"},
		"must be numbers":                      {`{"type":"Polygon","coordinates":[[1,2],[3,2],[1,4]]}`, `{"type":"Polygon","coordinates":[[[1,null],[3,2],[1,4]]]}`},
		"needs a longitude and a latitude":     {`{"type":"Polygon","coordinates":[[[1],[3,2],[1,4]]]}`},
		`type "Circle"`:                        {`{"type":"Circle"}`},
		"stops early":                          {strings.TrimSuffix(trianglePoly, "END\n"), trianglePoly[:23]},
		"line 4 of the .poly":                  {strings.Replace(trianglePoly, "3 2", "3,5 2", 1)},
		"not a pair of numbers":                {strings.Replace(trianglePoly, "3 2", "NaN 2", 1)},
		"nested more than":                     {strings.Repeat("GEOMETRYCOLLECTION(", 1000), strings.Repeat(`{"geometry":`, 1000)},
		"64 MiB":                               {triangle + strings.Repeat(" ", MaxBytes)},
	} {
		for _, text := range texts {
			checkRefusal(t, text, want)
		}
	}
}

// The budget starts nearly spent, since reaching its end takes seconds.
func TestCrossingsAreLimited(t *testing.T) {
	read, err := Load(lattice(40))
	if err != nil {
		t.Fatal(err)
	}
	for b, want := range map[budget]error{{}: nil, {cuts: maxCuts - 1000}: errTangled, {comparisons: maxComparisons - 1000}: errTangled} {
		if _, err := b.union(appendRings(nil, 1, slices.Concat(read.parts...)...)); !errors.Is(err, want) {
			t.Errorf("%+v: got %v", b, err)
		}
	}
}

func TestNamesAreNoGeometry(t *testing.T) {
	for _, text := range []string{"togo", "us/georgia", "Baden-Württemberg\r\n", "Point Reyes", "polynesie-francaise", "e", "END", "some\nother\ntext", "Polygon (old)"} {
		if _, err := Parse([]byte(text)); !errors.Is(err, ErrNoGeometry) || fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestLoadChangesNothing(t *testing.T) {
	parse(t, circle(MaxTaskPoints))
	for _, text := range []string{circle(2 * MaxTaskPoints), "POLYGON((0 0,2 2,2 0,0 2,0 0))"} {
		a, err := Load(text)
		if err != nil {
			t.Fatal(err)
		}
		checkStoredForm(t, a)
	}
}

func TestSquareKilometres(t *testing.T) {
	for text, want := range map[string]float64{"-180,-90,180,90": 510_065_881, "179.5,0,-179.5,1": 12_364, "POLYGON((0 0,1 0,0 1))": 6_182} {
		if got := parse(t, text).SquareKilometres(); math.Abs(got-want) > 1 {
			t.Errorf("%s: got %f, want %f", text, got, want)
		}
	}
}

func TestRealFiles(t *testing.T) {
	inside := map[string]osm.Point{
		"abstreet-montlake.geojson": at(-122.31, 47.64), "abstreet-montlake.poly": at(-122.31, 47.64),
		"bremen.poly": at(8.8, 53.08), "fiji.poly": at(-179.9, -16.8), "south-africa.poly": at(28.05, -26.2),
		"geojson-io-salzburg-east.geojson": at(13.06, 47.805), "monaco-boundary-osm.geojson": at(7.42, 43.735),
		"ogr-be-nl-bounds.geojson": at(4.35, 50.85), "ogr-epsg3857-with-crs.geojson": at(114.18, 22.32),
	}
	lesotho := at(28.2, -29.5)
	for _, path := range testenv.SharedFiles(t, "data/osm/coverage", "*") {
		a, err := Parse(readFile(t, path))
		switch name := filepath.Base(path); {
		case strings.Contains(name, "no-crs"):
			if err == nil || !strings.Contains(err.Error(), "metres") {
				t.Errorf("%s: got %v", name, err)
			}
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case !a.Contains(inside[name]) || a.Contains(lesotho):
			t.Errorf("%s should hold %v and not Lesotho", name, inside[name])
		default:
			checkStoredForm(t, a)
		}
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func checkStoredForm(t *testing.T, a *Area) {
	t.Helper()
	loaded, err := Load(a.String())
	if err != nil || loaded.WKT() != a.WKT() || loaded.isBox != a.isBox || !slices.Equal(loaded.Boxes(), a.Boxes()) {
		t.Errorf("%.200s is loaded as %.200v, %v", a, loaded, err)
	}
}

func BenchmarkRead(b *testing.B) {
	text := circle(MaxTaskPoints)
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			parse(b, text)
		}
	})
	b.Run("Load", func(b *testing.B) {
		for b.Loop() {
			if _, err := Load(text); err != nil {
				b.Fatal(err)
			}
		}
	})
}
