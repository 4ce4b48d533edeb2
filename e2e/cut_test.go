package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/testenv"
)

func TestCutEqualsOsmium(t *testing.T) {
	t.Parallel()
	for _, source := range testenv.SharedFiles(t, "data/osm/extracts", "*.osm.pbf") {
		t.Run(filepath.Base(source), func(t *testing.T) {
			t.Parallel()
			whole := inspect(t, source)
			middle := busiest(t, source)
			area := shape{wavy(middle, 0.9, 0), wavy(middle, 0.2, 1)}
			for _, strategy := range strategies {
				got := freshetCut(t, source, area.file(t), "--strategy", strategy)
				mustMatch(t, strategy, got, osmiumCut(t, source, area, strategy))
				if ways, all := checkPublishable(t, got, area).Data.Count.Ways, whole.Data.Count.Ways; ways < all/20 || ways > all*19/20 {
					t.Errorf("the area takes %d of %d ways, which tests little", ways, all)
				}
			}
		})
	}
}

// busiest returns the box that leaves a tenth of a file's nodes beyond each edge.
func busiest(t *testing.T, path string) (b box) {
	t.Helper()
	var axes [2][]float64
	for line := range strings.Lines(osmium(t, "cat", path, "-t", "node", "-f", "opl,add_metadata=false")) {
		for axis, mark := range []string{" x", " y"} {
			text, _, _ := strings.Cut(line[strings.LastIndex(line, mark)+len(mark):], " ")
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				t.Fatal(err)
			}
			axes[axis] = append(axes[axis], value)
		}
	}
	for axis, values := range axes {
		slices.Sort(values)
		b[axis], b[axis+2] = values[len(values)/10], values[len(values)*9/10]
	}
	return b
}

func TestCutGivesOsmiumsExpectedResults(t *testing.T) {
	t.Parallel()
	dir := testenv.Shared(t, "data/osm/osmium-cases/extract")
	const strip = "0,0,1.5,10"
	for _, c := range []struct{ input, coverage, strategy, want string }{
		{"input1.osm", strip, "", "output-smart.osm"},
		{"input1.osm", strip, completeWays, "output-complete-ways.osm"},
		{"input64.osm", strip, completeWays, "output-complete-ways64.osm"},
		{"input1.osm", strip, smart, "output-smart.osm"},
		{"input64.osm", strip, smart, "output-smart64.osm"},
		{"input-way-starts-outside.osm", strip, completeWays, "input-way-starts-outside.osm"},
		{"antimeridian.opl", "160,60,180,80", completeWays, "output-antimeridian-east.opl"},
		{"antimeridian.opl", "-180,60,-160,80", completeWays, "output-antimeridian-west.opl"},
		{"antimeridian.opl", "160,60,-160,80", completeWays, "output-antimeridian-both.opl"},
		{"antimeridian.opl", "polygon-russia-east.geojson", completeWays, "output-antimeridian-east.opl"},
		{"antimeridian.opl", "polygon-russia-west.geojson", completeWays, "output-antimeridian-west.opl"},
		{"antimeridian.opl", "polygon-russia-all.geojson", completeWays, "output-antimeridian-both.opl"},
		{"antimeridian.opl", "polygon-russia-reverse.geojson", completeWays, "output-antimeridian-both.opl"},
	} {
		t.Run(strings.Join([]string{c.input, c.coverage, c.strategy}, " "), func(t *testing.T) {
			var options []string
			if c.strategy != "" {
				options = []string{"--strategy", c.strategy}
			}
			if filepath.Ext(c.coverage) == ".geojson" {
				c.coverage = filepath.Join(dir, c.coverage)
			}
			source := osmiumWrite(t, "cat", filepath.Join(dir, c.input))
			mustMatch(t, "the cut", freshetCut(t, source, c.coverage, options...), filepath.Join(dir, c.want))
		})
	}
}

func TestCutRefusesHistoryAndUnsortedFiles(t *testing.T) {
	t.Parallel()
	history := testenv.Shared(t, "data/osm/history/andorra.osh.pbf")
	fromOPL := func(text string) string { return osmiumWrite(t, "cat", tempFile(t, "in.opl", []byte(text))) }
	for name, c := range map[string]struct{ source, cause string }{
		"history":              {history, "history"},
		"undeclared history":   {fromOPL("n1 v1 x1.5 y42.5\nn1 v2 x1.5 y42.6\n"), "history"},
		"nodes out of order":   {fromOPL("n2 v1 x1.5 y42.5\nn1 v1 x1.5 y42.6\n"), "sorted"},
		"ways out of order":    {fromOPL("n1 v1 x1.5 y42.5\nw2 v1 Nn1\nw1 v1 Nn1\n"), "sorted"},
		"a node after a way":   {fromOPL("n1 v1 x1.5 y42.5\nw1 v1 Nn1,n2\nn2 v1 x1.5 y42.6\n"), "sorted"},
		"relations come first": {fromOPL("r1 v1 Mn1@\nn1 v1 x1.5 y42.5\n"), "sorted"},
	} {
		t.Run(name, func(t *testing.T) {
			out := outFile(t)
			said, err := exec.CommandContext(t.Context(), freshet(t), "cut", c.source, "--coverage", "1,42,2,43", "-o", out).CombinedOutput()
			_, cause, _ := strings.Cut(string(said), filepath.Base(c.source))
			if err == nil || !strings.Contains(cause, c.cause) {
				t.Errorf("got %v and %q, want a failure that names the file and says %q", err, said, c.cause)
			}
			if left, _ := os.ReadDir(filepath.Dir(out)); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestCutWritesXMLAndStandardOutput(t *testing.T) {
	t.Parallel()
	source := shapesFile(t)
	for _, ending := range append([]string{".pbf", ".osm", ".osm.gz"}, gisEndings...) {
		path, _ := convert(t, source, strings.ToUpper(ending))
		piped, said, err := runCut(t, source, wholeGlobe, "-o", "-", "--format", ending[1:])
		if err != nil || !slices.Equal(piped, readFile(t, path)) {
			t.Errorf("%s on standard output differs from the file: %v, %q", ending, err, said)
		}
		if !slices.Contains(gisEndings, ending) {
			mustMatch(t, ending, tempFile(t, "piped"+ending, piped), source)
		}
		if ending == ".osm" && !strings.Contains(testenv.Run(t, "osmconvert", tempFile(t, "piped.osm", piped), "--out-statistics"), "relations: 13") {
			t.Error("osmconvert does not find all relations in the XML")
		}
	}
}

func TestCutRefusesBadFlagsBeforeAnyWork(t *testing.T) {
	t.Parallel()
	out := outFile(t)
	for want, options := range map[string][]string{
		"--output: ": {"-o", out + ".shp"},
		".geojson":   {"-o", out + ".json"},
		"--format: ": {"-o", "-", "--format", "shp"},
		"--filter: ": {"-o", out, "--filter", " "},
		"--margin: ": {"-o", out, "--margin=-1"},
	} {
		if _, said, err := runCut(t, "absent.osm.pbf", wholeGlobe, options...); err == nil || !strings.Contains(said, want) {
			t.Errorf("%q gives %v and %q, want %q", options, err, said, want)
		}
	}
}

func TestCutWidensByTheMargin(t *testing.T) {
	t.Parallel()
	source := osmiumWrite(t, "cat", tempFile(t, "in.opl", []byte("n1 x0.5 y0.5\nn2 x1.008 y0.5\nn3 x1.011 y0.5\n")))
	for margin, want := range map[string]int64{"0": 1, "1000": 2} {
		if got := inspect(t, freshetCut(t, source, "0,0,1,1", "--margin", margin)).Data.Count.Nodes; int64(got) != want {
			t.Errorf("a margin of %s m takes %d nodes, want %d", margin, got, want)
		}
	}
}

func TestCutTakesAreasAsPeopleBringThem(t *testing.T) {
	t.Parallel()
	source, dir := smallWorld(t).source(), testenv.Shared(t, "data/osm/areas")
	cut := func(name string) string {
		return freshetCut(t, source, filepath.Join(dir, name), "--strategy", completeWays)
	}
	town := cut("town.geojson")
	for _, name := range []string{
		"town.kml", "town.shp.zip", "esri.json", "nominatim.json", "ewkb.txt", "e4258.wkt",
		"closed-line.geojson", "nan-property.geojson", "sliver.geojson",
	} {
		if got := cut(name); !slices.Equal(readFile(t, got), readFile(t, town)) {
			mustMatch(t, name, got, town)
		}
	}
	nodes := func(path string) int { return inspect(t, path).Data.Count.Nodes }
	if plain, knot, withIsland := nodes(town), nodes(cut("knot.poly")), nodes(cut("island-as-ring.geojson")); plain != 8713 || knot != 8741 || withIsland <= plain {
		t.Errorf("the town has %d nodes, with a knot %d, and with the island %d", plain, knot, withIsland)
	}
	for name, cause := range map[string]string{"ed50.geojson": "4230", "swapped-we.txt": "swapped"} {
		if _, said, err := runCut(t, source, filepath.Join(dir, name), "-o", outFile(t)); err == nil || !strings.Contains(strings.ReplaceAll(said, name, ""), cause) {
			t.Errorf("%s gives %v and %q, want a refusal that says %q", name, err, said, cause)
		}
	}
}
