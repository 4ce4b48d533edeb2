package area

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"freshet/core/osm"
	"freshet/core/testenv"
)

// rayCast is the rule that Contains must follow, tried on every edge.
func rayCast(parts []polygon, p vertex) (in bool) {
	for a, b := range edges(parts...) {
		if a == p || b == p {
			return true
		}
		if (a.y > p.y) != (b.y > p.y) && (a.y > b.y) == ((p.x-b.x)*(a.y-b.y) < (a.x-b.x)*(p.y-b.y)) {
			in = !in
		}
	}
	return in
}

// probes returns points on and around the vertices and edges, and at random.
func probes(a *Area, random *rand.Rand) (points []osm.Point) {
	add := func(v vertex) {
		if v.onMap() == v && v.y >= -quarterTurn && v.y <= quarterTurn {
			points = append(points, v.point())
		}
	}
	for from, to := range edges(a.parts...) {
		steps := gcd(to.x-from.x, to.y-from.y)
		step := random.Int64N(steps)
		onEdge := vertex{from.x + (to.x-from.x)/steps*step, from.y + (to.y-from.y)/steps*step}
		for _, v := range []vertex{from, onEdge, {(from.x + to.x) / 2, (from.y + to.y) / 2}} {
			for n := range int64(9) {
				add(vertex{v.x + n%3 - 1, v.y + n/3 - 1})
			}
		}
	}
	for _, part := range a.parts {
		low, high := extent(part...)
		for range 300 {
			add(vertex{low.x + random.Int64N(high.x-low.x+1), low.y + random.Int64N(high.y-low.y+1)})
		}
	}
	return points
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// The rings cross freely, as trusted outlines may, and range from a few units
// to the whole world. Coarse steps put vertices on the borders of cells.
func TestGridAgreesWithRayCast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		reach := min(int64(2)<<random.IntN(31), quarterTurn)
		step := min(int64(1)<<random.IntN(28), reach/2)
		pick := func(reach int64) int64 { return (random.Int64N(2*reach+1) - reach) / step * step }
		parts := make([]polygon, 1+random.IntN(3))
		for n := range parts {
			vertices := make([]vertex, 3+random.IntN(20))
			for i := range vertices {
				vertices[i] = vertex{pick(2 * reach), pick(reach)}
			}
			parts[n] = polygon{closed(vertices)}
		}
		a, err := fromPolygons(parts)
		if err != nil {
			continue
		}
		for _, p := range probes(a, random) {
			if want := rayCast(a.parts, vertexAt(p)); a.Contains(p) != want {
				t.Fatalf("%s: Contains(%v) is not %v", a, p, want)
			}
		}
	}
}

// Coarse corners make the triangles share ends and edges, and enclose gaps.
func TestUnionHoldsWhatItsPartsHold(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		var parts []*Area
		var texts []string
		for count := 2 + random.IntN(5); len(parts) < count; {
			corner := func() string { return fmt.Sprint(random.IntN(12), " ", random.IntN(12)) }
			text := fmt.Sprintf("POLYGON((%s,%s,%s))", corner(), corner(), corner())
			if part, err := Parse([]byte(text)); err == nil {
				parts, texts = append(parts, part), append(texts, text)
			}
		}
		union := parse(t, "GEOMETRYCOLLECTION("+strings.Join(texts, ",")+")")
		for range 300 {
			p := at(12*random.Float64(), 12*random.Float64())
			if want := slices.ContainsFunc(parts, func(part *Area) bool { return part.Contains(p) }); union.Contains(p) != want {
				t.Fatalf("%s: Contains(%v) is not %v", texts, p, want)
			}
		}
	}
}

func TestGridStaysSmall(t *testing.T) {
	comb := []vertex{{MaxTaskPoints * 100, -1}, {0, -1}}
	for n := range int64(MaxTaskPoints) {
		comb = append(comb, vertex{n * 100, n % 2 * osm.Degree})
	}
	for _, parts := range [][]polygon{{{closed(comb)}}, parse(t, circle(MaxTaskPoints)).parts} {
		a, _ := fromPolygons(parts)
		g := newGrid(a.parts, a.bounds)
		if size := 2*len(g.cells) + 12*len(g.runs) + 4*len(g.edges) + 8*len(g.points); size > 600_000 {
			t.Errorf("the grid takes %d bytes", size)
		}
	}
}

func TestAgreesWithOsmium(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	check := func(name string, a *Area, option string) {
		points := probes(a, rand.New(rand.NewPCG(3, 4)))
		input := write("nodes.opl", nodes(points))
		kept := nodeIDs(testenv.Run(t, "osmium", "extract", option, "-s", "simple", "-f", "opl", input))
		wrong := 0
		for n, p := range points {
			if a.Contains(p) != kept[fmt.Sprint("n", n+1)] {
				wrong++
			}
		}
		if wrong > 0 || len(kept) == 0 {
			t.Errorf("%s: %d of %d points differ; osmium keeps %d", name, wrong, len(points), len(kept))
		}
	}
	for _, box := range []string{"-1.5,2,3,4", "7.40000005,-43.70000015,7.50000025,43.80000035", "1.00000105,2.00000205,3.00000305,4.00000405"} {
		check(box, parse(t, box), "--bbox="+box)
	}
	files := []string{
		write("clockwise.poly", []byte("n\n1\n0 0\n-1 4\n0 9\n9 9\n9 0\n0 0\nEND\n!2\n1 1\n3 1\n3 3\n2 3\n1 1\nEND\nEND\n")),
		write("rounded.poly", []byte("n\n1\n1.00000105 2.00000205\n3.00000305 2.00000215\n1.00000115 4.00000405\nEND\nEND\n")),
		write("holed.poly", parse(t, holed).Poly("two\nlines")),
		write("split.poly", parse(t, "POLYGON((170 0,-170 1,-171 10,171 9))").Poly("END")),
	}
	for _, pattern := range []string{"*.poly", "abstreet*.geojson", "geojson-io*", "monaco*"} {
		files = append(files, testenv.SharedFiles(t, "data/osm/coverage", pattern)...)
	}
	for _, path := range files {
		check(path, parse(t, string(readFile(t, path))), "--polygon="+path)
	}
}

func TestOsmconvertReadsPoly(t *testing.T) {
	island := "MULTIPOLYGON(((4 4,5 4,5 5,4 5)),((0 0,9 0,9 9,0 9),(2 2,7 2,7 7,2 7)),((20 0,21 0,20 1)))"
	points := []osm.Point{at(1, 1), at(3, 3), at(4.5, 4.5), at(15, 0.5), at(20.1, 0.1)}
	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{"a.poly": parse(t, island).Poly(" ! odd name"), "in.opl": nodes(points)} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Run(t, "osmium", "cat", "in.opl", "-o", "in.pbf")
	testenv.Run(t, "osmconvert", "in.pbf", "-B=a.poly", "-o=out.pbf")
	if got := fmt.Sprint(nodeIDs(testenv.Run(t, "osmium", "cat", "out.pbf", "-f", "opl"))); got != "map[n1:true n3:true n5:true]" {
		t.Errorf("osmconvert keeps %s", got)
	}
}

func nodes(points []osm.Point) (opl []byte) {
	for n, p := range points {
		opl = append(vertexAt(p).append(fmt.Appendf(opl, "n%d v1 x", n+1), " y"), '\n')
	}
	return opl
}

func nodeIDs(opl string) map[string]bool {
	ids := map[string]bool{}
	for line := range strings.Lines(opl) {
		ids[strings.Fields(line)[0]] = true
	}
	return ids
}

func BenchmarkContains(b *testing.B) {
	a := parse(b, circle(MaxTaskPoints))
	random := rand.New(rand.NewPCG(5, 6))
	points := make([]osm.Point, 1<<16)
	for n := range points {
		points[n] = at(8.8+2.4*random.Float64(), 48.8+2.4*random.Float64())
	}
	b.Run("grid", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			a.Contains(points[n&(1<<16-1)])
		}
	})
	b.Run("simplefeatures", func(b *testing.B) {
		shape := geometryOf(b, a)
		for n := 0; b.Loop(); n++ {
			p := points[n&(1<<16-1)]
			geom.Intersects(shape, geom.XY{X: float64(p.Lon), Y: float64(p.Lat)}.AsPoint().AsGeometry())
		}
	})
	b.Run("building", func(b *testing.B) {
		for b.Loop() {
			newGrid(a.parts, a.bounds)
		}
	})
}
