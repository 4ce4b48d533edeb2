package e2e

import (
	"encoding/csv"
	"fmt"
	"iter"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/testenv"
)

// featureLine spells a feature the same way whichever program read it. It leaves out
// a relation's type, as osmium does, and empty values, which CSV cannot tell from none.
func featureLine(tb testing.TB, kind, id, wkt string, tags map[string]string) string {
	maps.DeleteFunc(tags, func(key, value string) bool { return value == "" || kind == "relation" && key == "type" })
	name, body, _ := strings.Cut(strings.NewReplacer(", ", ",", " (", "(").Replace(wkt), "(")
	var polygons []string
	for polygon := range strings.SplitSeq(body, ")),((") {
		var rings []string
		for ring := range strings.SplitSeq(polygon, "),(") {
			rings = append(rings, fmt.Sprint(pointsOf(tb, strings.Trim(ring, "()"), name == "MULTIPOLYGON")))
		}
		slices.Sort(rings[1:])
		polygons = append(polygons, fmt.Sprint(rings))
	}
	slices.Sort(polygons)
	return fmt.Sprintf("%s %s %s %q %s", kind, id, name, tags, polygons)
}

// pointsOf packs each point into a number, and starts a ring at its lowest.
func pointsOf(tb testing.TB, text string, isRing bool) (points []int64) {
	for point := range strings.SplitSeq(text, ",") {
		var packed int64
		for number := range strings.SplitSeq(point, " ") {
			degrees, err := strconv.ParseFloat(number, 64)
			if err != nil {
				tb.Fatal(err)
			}
			packed = packed<<32 + int64(math.Round(degrees*1e7))
		}
		points = append(points, packed)
	}
	if !isRing {
		return points
	}
	lowest := slices.Index(points, slices.Min(points))
	return slices.Concat(points[lowest:], points[1:lowest+1])
}

var oplEscape = regexp.MustCompile(`%[0-9a-f]+%`)

func unescapeOPL(text string) string {
	return oplEscape.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseInt(strings.Trim(escape, "%"), 16, 32)
		return string(rune(code))
	})
}

// exportedLines returns the features of osmium export. If its last area is one that it drops for having
// no tags, its text format still ends with the start of that line, which its GeoJSON does not.
func exportedLines(tb testing.TB, source string) iter.Seq[string] {
	tb.Helper()
	text := osmium(tb, "export", source, "-f", "text", "-a", "type,id")
	return strings.Lines(text[:strings.LastIndex(text, "\n")+1])
}

func osmiumFeatures(tb testing.TB, source string) (lines []string) {
	tb.Helper()
	for line := range exportedLines(tb, source) {
		lines = append(lines, parseExported(tb, line))
	}
	return lines
}

// parseExported turns a line of osmium export into a featureLine.
func parseExported(tb testing.TB, line string) string {
	wkt, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " @type=")
	fields, tags := strings.Split(rest, ","), map[string]string{}
	for _, field := range fields[2:] {
		key, value, _ := strings.Cut(field, "=")
		tags[unescapeOPL(key)] = unescapeOPL(value)
	}
	return featureLine(tb, fields[0], strings.TrimPrefix(fields[1], "@id="), wkt, tags)
}

// readFeatures has DuckDB read GeoParquet, and GDAL the other formats.
func readFeatures(tb testing.TB, path string) (lines []string) {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), "layers")
	if strings.HasSuffix(path, ".parquet") {
		return csvFeatures(tb, duckDB(tb, "SELECT geometry::VARCHAR AS WKT, * EXCLUDE (geometry, bbox) FROM '"+path+"'"))
	}
	testenv.Run(tb, "ogr2ogr", "-f", "CSV", "-lco", "GEOMETRY=AS_WKT", "--config", "OGR_GEOJSON_DATE_AS_STRING", "YES", dir, path)
	layers, err := filepath.Glob(filepath.Join(dir, "*.csv"))
	check(tb, err)
	for _, layer := range layers {
		lines = append(lines, csvFeatures(tb, string(readFile(tb, layer)))...)
	}
	return lines
}

// duckDB returns the result of a query as CSV. It may not fetch extensions.
func duckDB(tb testing.TB, query string) string {
	tb.Helper()
	return testenv.Run(tb, "duckdb", "-csv", "-nullvalue", "", "-c", "SET autoinstall_known_extensions = false; "+query)
}

func csvFeatures(tb testing.TB, text string) (lines []string) {
	tb.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(tb, err)
	for _, row := range rows[1:] {
		tags := map[string]string{}
		for i := 3; i < len(row); i++ {
			if row[i] != "" && rows[0][i] == "other_tags" {
				maps.Copy(tags, decode[map[string]string](tb, []byte(row[i])))
			} else if row[i] != "" {
				tags[rows[0][i]] = row[i]
			}
		}
		lines = append(lines, featureLine(tb, row[1], row[2], row[0], tags))
	}
	return lines
}

func mustHaveFeatures(tb testing.TB, what string, got, want []string) {
	tb.Helper()
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	maps.DeleteFunc(surplus, func(_ string, count int) bool { return count == 0 })
	for _, line := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 8)] {
		tb.Errorf("%s has %+d of %.400s", what, surplus[line], line)
	}
	if len(surplus) > 0 || len(want) == 0 {
		tb.Fatalf("%s differs in %d of %d features", what, len(surplus), len(want))
	}
}
