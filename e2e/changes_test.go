package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type geometry struct {
	Type        string
	Coordinates json.RawMessage
}

var jsonPosition = regexp.MustCompile(`\[([-\d.]+),([-\d.]+)\]`)

func (g *geometry) wkt() string {
	text := strings.NewReplacer("[", "(", "]", ")").Replace(jsonPosition.ReplaceAllString(string(g.Coordinates), "$1 $2"))
	if g.Type == "Point" {
		text = "(" + text + ")"
	}
	return strings.ToUpper(g.Type) + text
}

type listedChange struct {
	Geometry   *geometry
	Properties struct {
		Kind          string `json:"osm_type"`
		ID            int64  `json:"osm_id"`
		Action        string
		Tags, OldTags map[string]string
		OldGeometry   *geometry
	}
}

type total struct{ Added, Changed, Removed, Entered, Left, MetresAdded, MetresRemoved int64 }

type changeList struct {
	From, To, NumberMatched int64
	Totals                  map[string]total
	Features                []listedChange
}

var nextPage = regexp.MustCompile(`<(.*)>; rel="next"`)

// changes follows the pages of a list to its end.
func (s *server) changes(t task, query string) (list changeList) {
	s.tb.Helper()
	for address := s.taskURL(t) + "/changes?" + query; ; {
		r, err := send(s.tb.Context(), http.MethodGet, address, nil)
		if check(s.tb, err); r.status != http.StatusOK {
			s.tb.Fatalf("%s: %d %s", address, r.status, r.body)
		}
		earlier := list.Features
		list = decode[changeList](s.tb, r.body)
		list.Features = append(earlier, list.Features...)
		next := nextPage.FindStringSubmatch(r.header.Get("Link"))
		if next == nil {
			return list
		}
		address = next[1]
	}
}

// exported has the lines that osmium export gives for each object, by its type and id.
type exported map[string][]string

func osmiumExport(tb testing.TB, file string) exported {
	objects := exported{}
	for line := range exportedLines(tb, file) {
		_, rest, _ := strings.Cut(line, " @type=")
		fields := strings.SplitN(rest, ",", 3)
		key := fields[0] + " " + strings.TrimPrefix(fields[1], "@id=")
		objects[key] = append(objects[key], line)
	}
	return objects
}

// mustHave checks one state of a change. Of a closed way's line and area, a change has one.
func (e exported) mustHave(tb testing.TB, key string, shape *geometry, tags map[string]string) {
	tb.Helper()
	if len(e[key]) == 0 {
		// A change also has the line of a way that has no tags, or that is meant as an area and is none.
		if shape != nil && len(tags) > 0 && tags["area"] != "yes" {
			tb.Errorf("osmium has no %s with %v", key, tags)
		}
		return
	}
	kind, id, _ := strings.Cut(key, " ")
	isOurs := func(line string) bool { return parseExported(tb, line) == featureLine(tb, kind, id, shape.wkt(), tags) }
	if shape == nil || !slices.ContainsFunc(e[key], isOurs) {
		tb.Errorf("%s is listed with %v and %.200s, and osmium has %.400q", key, tags, shape, e[key])
	}
}

func mustAgreeWithExports(tb testing.TB, list changeList, before, after exported) {
	tb.Helper()
	unlisted := map[string]bool{}
	for _, side := range []exported{before, after} {
		for key := range side {
			if !slices.Equal(before[key], after[key]) {
				unlisted[key] = true
			}
		}
	}
	for _, c := range list.Features {
		p, key := c.Properties, fmt.Sprint(c.Properties.Kind, " ", c.Properties.ID)
		delete(unlisted, key)
		if before.mustHave(tb, key, p.OldGeometry, p.OldTags); p.Tags == nil {
			c.Geometry = nil
		}
		after.mustHave(tb, key, c.Geometry, p.Tags)
	}
	if len(unlisted) > 0 || int(list.NumberMatched) != len(list.Features) {
		tb.Errorf("from %d to %d, %d of %d changes are listed, and not %.300s", list.From, list.To, len(list.Features), list.NumberMatched, fmt.Sprint(slices.Collect(maps.Keys(unlisted))))
	}
}

// FRESHET_TEST_ALL_EXTRACTS compares every two versions.
func TestChangesAgreeWithTheDifferenceOfOsmiumsExports(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	up := w.host(t)
	s := serve(t, up)
	tasks := s.addAll(orders[1:2])
	s.settle(tasks)
	diffsOf := []int{0, 0} // by version
	for n := 1; n <= w.Diffs; n++ {
		if s.update(up.planet, w.sequence(n), tasks); int(tasks[0].Version) == len(diffsOf) {
			diffsOf = append(diffsOf, n)
		}
	}
	last := len(diffsOf) - 1
	pairs := [][2]int{{1, 6}, {6, last - 1}, {last - 1, last}}
	for from := 1; from < last && os.Getenv("FRESHET_TEST_ALL_EXTRACTS") != ""; from++ {
		for to := from + 1; to <= last; to++ {
			pairs = append(pairs, [2]int{from, to})
		}
	}
	exports := make([]shared[exported], last+1)
	exportOf := func(version int) exported {
		return exports[version].get(func() exported { return osmiumExport(t, w.want(t, orders[1], diffsOf[version])) })
	}
	for _, pair := range pairs {
		mustAgreeWithExports(t, s.changes(tasks[0], fmt.Sprintf("from=%d&to=%d&limit=700", pair[0], pair[1])), exportOf(pair[0]), exportOf(pair[1]))
	}

	roads := s.changes(tasks[0], "from=1&to=6&theme=roads")
	file := tempFile(t, "changes.geojson", get(t, s.taskURL(tasks[0])+"/changes.geojson?from=1&to=6&theme=roads"))
	table := tempFile(t, "changes.csv", get(t, s.taskURL(tasks[0])+"/changes.csv?from=1&to=6&theme=roads"))
	sum := roads.Totals["roads"]
	if n := sum.Added + sum.Changed + sum.Removed + sum.Entered + sum.Left; n != roads.NumberMatched || sum.MetresAdded == 0 {
		t.Errorf("%d changes of roads have the total %+v", roads.NumberMatched, sum)
	}
	for name, text := range map[string]string{
		"GDAL's GeoJSON": gdalCSV(t, file), "GDAL's CSV": gdalCSV(t, table),
		"DuckDB's GeoJSON": duckDB(t, "SELECT unnest(features).type FROM read_json('"+file+"')"), "DuckDB's CSV": duckDB(t, "FROM '"+table+"'"),
	} {
		if rows, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err != nil || len(rows)-1 != len(roads.Features) {
			t.Errorf("%s has %d rows, want %d and a heading (%v)", name, len(rows), len(roads.Features), err)
		}
	}
	s.mustDrawAsOsmiumExports(tasks[0], exportOf(last))
}
