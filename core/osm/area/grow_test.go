package area

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"freshet/core/osm"
)

// blob is a ragged ring round a place. Its sizes are in degrees of latitude.
func blob(random *rand.Rand, lon, lat, radius float64, points int) ring {
	vertices, phase := make([]vertex, points), random.Float64()*7
	for n := range vertices {
		angle := 2 * math.Pi * float64(n) / float64(points)
		r := radius * (0.7 + 0.2*math.Sin(5*angle+phase) + 0.05*math.Sin(61*angle) + min(0.05, 20/float64(points))*random.Float64())
		vertices[n] = nearest((lon+r*math.Cos(angle)/cosine(lat*osm.Degree))*osm.Degree, (lat+r*math.Sin(angle))*osm.Degree)
	}
	return closed(vertices)
}

// archipelago is a mainland with lakes, among islands that may overlap it and each other.
func archipelago(tb testing.TB, random *rand.Rand, lon, lat float64, coast, islands int) *Area {
	tb.Helper()
	parts, scale := []polygon{{blob(random, lon, lat, 1, coast)}}, cosine(lat*osm.Degree)
	var lakes []ring
	for range islands {
		x, y := random.Float64()*2-1, random.Float64()*2-1
		parts = append(parts, polygon{blob(random, lon+2*x/scale, lat+2*y, 0.03*random.Float64(), 3+random.IntN(5))})
		lakes = append(lakes, blob(random, lon+x/2/scale, lat+y/2, 0.01*random.Float64(), 3+random.IntN(5)))
	}
	parts, err := normalize(parts, lakes)
	if err != nil {
		tb.Fatal(err)
	}
	a, err := fromPolygons(parts)
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

// checkContains proves that outer holds all of inner: their outlines do not
// meet, no ring of outer lies in inner, and every ring of inner lies in outer.
// The sides of the map are left out, where both may end.
func checkContains(t *testing.T, outer, inner *Area) {
	t.Helper()
	onSide := func(v vertex) bool { return v.onAntimeridian() || abs(v.y) == quarterTurn }
	var segments []segment
	for n, a := range []*Area{outer, inner} {
		for from, to := range edges(a.parts...) {
			if onSide(from) && onSide(to) {
				continue
			}
			segments = append(segments, segment{from, to, n})
			if !onSide(from) && (n == 0 && inner.Contains(from.point()) || n == 1 && !outer.Contains(from.point())) {
				t.Fatalf("the area is lost near %v", from)
			}
		}
	}
	for m := range meetings(segments) {
		if m.s.tag != m.t.tag {
			t.Fatalf("the outlines meet at %v", m.at)
		}
	}
}

func checkValid(t *testing.T, a *Area) {
	t.Helper()
	if err := geometryOf(t, a).Validate(); err != nil {
		t.Fatalf("%.300s is invalid: %v", a, err)
	}
}

// metresTo is the distance from v to the nearest edge of a, on a sphere.
func metresTo(a *Area, v vertex) float64 {
	const radian = math.Pi / halfTurn
	least, scale := math.Inf(1), cosine(float64(v.y))
	for from, to := range edges(a.parts...) {
		x, y := math.Remainder(float64(from.x-v.x), fullTurn)*scale, float64(from.y-v.y)
		dx, dy := float64(to.x-from.x)*scale, float64(to.y-from.y)
		along := min(max(-(x*dx+y*dy)/(dx*dx+dy*dy), 0), 1)
		x, y = (x+along*dx)/scale, y+along*dy
		least = min(least, math.Pow(math.Sin(y*radian/2), 2)+scale*cosine(float64(v.y)+y)*math.Pow(math.Sin(x*radian/2), 2))
	}
	return 2 * 6_371_009 * math.Asin(math.Sqrt(least))
}

// someCorners returns corners and middles of edges from all round an area, but none on the antimeridian.
func someCorners(random *rand.Rand, a *Area) (corners []vertex) {
	for from, to := range edges(a.parts...) {
		corners = append(corners, from, vertex{(from.x + to.x) / 2, (from.y + to.y) / 2})
	}
	corners = slices.DeleteFunc(corners, vertex.onAntimeridian)
	random.Shuffle(len(corners), func(n, m int) { corners[n], corners[m] = corners[m], corners[n] })
	return corners[:min(len(corners), 30)]
}

var places = [][2]float64{{10, 0}, {179.5, -17}, {-70, -54}, {20, 78}}

func TestSimplifyLosesNothing(t *testing.T) {
	for seed, c := range []struct{ coast, islands, limit int }{
		{3000, 0, 300}, {500, 20, 100}, {300, 100, 400}, {900, 5, 12}, {1000, 1200, 600}, {200, 200, 30}, {100, 3, 4}, {2000, 30, 1000},
	} {
		random, place := rand.New(rand.NewPCG(uint64(seed), 1)), places[seed%len(places)]
		a := archipelago(t, random, place[0], place[1], c.coast, c.islands)
		simpler, metres, err := a.Simplify(c.limit)
		if err != nil || simpler.Points() > c.limit {
			t.Fatalf("%v: %v, %v", c, simpler, err)
		}
		checkValid(t, simpler)
		if simpler.isBox {
			if simpler.bounds != a.bounds {
				t.Errorf("%v: got the box %v", c, simpler)
			}
			continue
		}
		checkContains(t, simpler, a)
		furthest := 0.0
		for _, v := range someCorners(random, simpler) {
			furthest = max(furthest, metresTo(a, v))
		}
		if furthest > metres || furthest < metres/5 {
			t.Errorf("%v: it reaches %.0f m beyond, and says %.0f", c, furthest, metres)
		}
		if same, metres, _ := a.Simplify(a.Points()); same != a || metres != 0 {
			t.Errorf("%v: it is changed within the limit", c)
		}
	}
}

func TestWidenIsInTrueMetres(t *testing.T) {
	for seed, place := range places {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		for n, metres := range []float64{10, 2000, MaxMargin} {
			a := archipelago(t, random, place[0], place[1], []int{7, 200}[(seed+n)%2], 4)
			wider, err := a.Widen(metres)
			if err != nil {
				t.Fatal(err)
			}
			checkContains(t, wider, a)
			for _, v := range someCorners(random, wider) {
				// A margin of 100 km spans 8% in the length of a degree at 80°.
				if got := metresTo(a, v); got < metres || got > metres*(1.05+math.Abs(place[1])/800*metres/MaxMargin) {
					t.Errorf("%v widened by %v m: %v is %.1f m away", place, metres, v, got)
				}
			}
		}
	}
}

func TestWidenAtTheSidesOfTheMap(t *testing.T) {
	for text, points := range map[string][2]osm.Point{
		"179,0,180,1":      {at(-179.92, 0.5), at(-179.9, 0.5)},
		"0,89,1,89.99":     {at(-179, 89.95), at(-179, 89.5)},
		"-180,-90,180,-80": {at(0, -79.92), at(0, -79.9)},
	} {
		if wider, err := parse(t, text).Widen(10_000); err != nil || !wider.Contains(points[0]) || wider.Contains(points[1]) {
			t.Errorf("%s: got %.200v, %v", text, wider, err)
		}
	}
	for _, metres := range []float64{-1, MaxMargin + 1, math.NaN()} {
		if _, err := parse(t, triangle).Widen(metres); err == nil {
			t.Errorf("a margin of %v is taken", metres)
		}
	}
}

// On a small grid, edges often coincide and crossings fall between the units.
func TestUnionOfScribbles(t *testing.T) {
	for seed := range uint64(300) {
		random, size := rand.New(rand.NewPCG(seed, 3)), []int64{6, 40, 5000}[seed%3]
		vertices := make([]vertex, 4+random.IntN(25))
		for n := range vertices {
			vertices[n] = vertex{random.Int64N(size) - size/2, random.Int64N(size) - size/2}
		}
		r := closed(vertices)
		parts, err := new(budget).union(appendRings(nil, 1, r))
		if err != nil {
			t.Fatal(err)
		}
		a, err := fromPolygons(parts)
		if err != nil {
			continue // it only winds clockwise
		}
		checkValid(t, a)
		for range 30 {
			v, winding := vertex{random.Int64N(size) - size/2, random.Int64N(size) - size/2}, 0
			for from, to := range edges(polygon{r}) {
				if passesEast(from, to, v) {
					winding += int((to.y - from.y) / abs(to.y-from.y))
				}
			}
			if a.Contains(v.point()) != (winding > 0) && metresTo(&Area{parts: []polygon{{r}}}, v) > 0.01 {
				t.Fatalf("seed %d: %v has the winding number %d", seed, v, winding)
			}
		}
	}
}

// BenchmarkMillionPoints takes an outline from text to what a task stores.
func BenchmarkMillionPoints(b *testing.B) {
	for name, size := range map[string][2]int{"coast": {990_000, 0}, "islands": {600_000, 30_000}} {
		text := archipelago(b, rand.New(rand.NewPCG(1, 1)), 10, 50, size[0], size[1]).WKT()
		a := parse(b, text)
		b.Run(name+"/Parse", func(b *testing.B) {
			for b.Loop() {
				parse(b, text)
			}
		})
		b.Run(name+"/Simplify", func(b *testing.B) {
			for b.Loop() {
				_, metres, err := a.Simplify(MaxTaskPoints)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(metres, "m-beyond")
			}
		})
		b.Run(name+"/Widen", func(b *testing.B) {
			for b.Loop() {
				if _, err := a.Widen(1000); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// geometryOf returns the area in whole units, in which points that are in line stay so.
func geometryOf(tb testing.TB, a *Area) geom.Geometry {
	tb.Helper()
	g, err := geom.UnmarshalWKT(a.WKT(), geom.NoValidate{})
	if err != nil {
		tb.Fatal(err)
	}
	return g.TransformXY(func(p geom.XY) geom.XY {
		return geom.XY{X: math.Round(p.X * osm.Degree), Y: math.Round(p.Y * osm.Degree)}
	})
}
