package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/core/osm"
	"freshet/core/testenv"
)

const wholeGlobe = "-180,-90,180,90"

var gisEndings = []string{".gpkg", ".geojson", ".parquet"}

// runCut runs freshet cut, and returns its standard output and error.
func runCut(tb testing.TB, source, coverage string, options ...string) (stdout []byte, stderr string, err error) {
	tb.Helper()
	var said bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), freshet(tb), append([]string{"cut", source, "--coverage=" + coverage}, options...)...)
	cmd.Stderr = &said
	stdout, err = cmd.Output()
	return stdout, said.String(), err
}

// convert cuts all of a source into a file with the given ending.
func convert(tb testing.TB, source, ending string, options ...string) (path, stderr string) {
	tb.Helper()
	path = filepath.Join(tb.TempDir(), "out"+ending)
	_, stderr, err := runCut(tb, source, wholeGlobe, append(options, "-o", path)...)
	if left, _ := os.ReadDir(filepath.Dir(path)); err != nil || len(left) != 1 {
		tb.Fatalf("got %v and %q, and the files %v", err, stderr, left)
	}
	return path, stderr
}

func shapesFile(tb testing.TB) string { return osmiumWrite(tb, "cat", "testdata/shapes.opl") }

// Reading back every extract takes minutes, so that is done only on request.
func TestFeaturesOfRealExtractsEqualOsmiums(t *testing.T) {
	t.Parallel()
	pattern := "monaco-2026.osm.pbf"
	if os.Getenv("FRESHET_TEST_ALL_EXTRACTS") != "" {
		pattern = "*.osm.pbf"
	}
	for _, source := range testenv.SharedFiles(t, "data/osm/extracts", pattern) {
		t.Run(filepath.Base(source), func(t *testing.T) {
			want := osmiumFeatures(t, source)
			for _, ending := range gisEndings {
				path, _ := convert(t, source, ending)
				mustHaveFeatures(t, ending, readFeatures(t, path), want)
			}
		})
	}
}

func TestAwkwardShapesAndTagsEqualOsmiums(t *testing.T) {
	t.Parallel()
	source := shapesFile(t)
	want := osmiumFeatures(t, source)
	for _, ending := range gisEndings {
		path, said := convert(t, source, ending)
		mustHaveFeatures(t, ending, readFeatures(t, path), want)
		listed := regexp.MustCompile(`assembled: \d+|(way|relation) \d+:`).FindAllString(said, -1)
		if !slices.Equal(listed, []string{"assembled: 5", "way 25:", "way 26:", "way 27:", "relation 10:", "relation 11:"}) {
			t.Errorf("%s: it said %q", ending, said)
		}
	}
}

func TestOnlyMatchingObjectsBecomeFeatures(t *testing.T) {
	t.Parallel()
	source := shapesFile(t)
	want := slices.DeleteFunc(osmiumFeatures(t, source), func(line string) bool {
		return !regexp.MustCompile(`^(way 20|way 29|relation 2) `).MatchString(line)
	})
	path, _ := convert(t, source, ".geojson", "--filter", "buildings", "--filter", "note=spike,two halves")
	mustHaveFeatures(t, "the filtered file", readFeatures(t, path), want)
}

func TestFilesWithNoFeaturesOpen(t *testing.T) {
	t.Parallel()
	source := shapesFile(t)
	for _, ending := range gisEndings {
		path, said := convert(t, source, ending, "--filter", "railways")
		if got := readFeatures(t, path); len(got) > 0 || !strings.Contains(said, "nothing in this area matches") {
			t.Errorf("%s has %q, and it said %q", ending, got, said)
		}
	}
}

func TestTheGeoPackageIsValidAndItsIndexFollowsEdits(t *testing.T) {
	t.Parallel()
	path, _ := convert(t, shapesFile(t), ".gpkg")
	testenv.Run(t, "/usr/bin/python3", "-m", "osgeo_utils.samples.validate_gpkg", "--extra", "--warning-as-error", path)
	testenv.Run(t, "ogrinfo", path, "-sql", "UPDATE polygons SET geom = (SELECT geom FROM polygons WHERE osm_id = 28) WHERE osm_id = 20")
	info := testenv.Run(t, "ogrinfo", "-ro", "-so", "-spat", "-180", "-90", "-100", "-40", path, "polygons")
	for _, want := range []string{"Feature Count: 3\n", osm.Credit, "Multi Polygon", `ID["EPSG",4326]`} {
		if !strings.Contains(info, want) {
			t.Errorf("ogrinfo does not say %q:\n%s", want, info)
		}
	}
}

func TestGeoParquetsBoxesCoverItsFeatures(t *testing.T) {
	t.Parallel()
	path, _ := convert(t, shapesFile(t), ".parquet")
	got := duckDB(t, "SELECT string_agg(osm_id, ' ') AS ids FROM '"+path+"' WHERE bbox.xmin::DOUBLE <= -179.9999999 AND bbox.ymin::DOUBLE <= -89.0000001 AND bbox.xmax = 9 AND bbox.ymax = 9;"+
		"SELECT decode(value) FROM parquet_kv_metadata('"+path+"')")
	for _, want := range []string{"28 28 3", osm.Credit, `"version":"1.1.0"`, `"xmin":["bbox","xmin"]`, `"bbox":[-179.9999999,-89.0000001,9,9]`} {
		if !strings.Contains(strings.ReplaceAll(got, `""`, `"`), want) {
			t.Errorf("DuckDB does not say %q:\n%s", want, got)
		}
	}
}
