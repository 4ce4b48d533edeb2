package e2e

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/tile"
	"freshet/core/testenv"
)

func gdalCSV(tb testing.TB, source string, options ...string) string {
	tb.Helper()
	return testenv.Run(tb, "ogr2ogr", append([]string{"-f", "CSV", "/vsistdout/", source}, options...)...)
}

func (s *server) tileURL(t task, id tile.ID) string {
	return fmt.Sprintf("%s/tiles/%d/%d/%d/%d.mvt", s.url, t.ID, id.Z, id.X, id.Y)
}

// readTile has GDAL fetch a layer of a tile. It returns the WKT in degrees, by type and id.
func (s *server) readTile(t task, id tile.ID, layer string) map[string]string {
	s.tb.Helper()
	text := gdalCSV(s.tb, "MVT:"+s.tileURL(t, id), layer, "-t_srs", "EPSG:4326", "-lco", "GEOMETRY=AS_WKT", "-select", "osm_type,osm_id")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(s.tb, err)
	shapes := map[string]string{}
	for _, row := range rows[1:] {
		shapes[row[1]+" "+row[2]] = row[0]
	}
	return shapes
}

var wktPosition = regexp.MustCompile(`([-\d.]+) ([-\d.]+)`)

func positionsIn(wkt string) (points []osm.Point) {
	for _, numbers := range wktPosition.FindAllStringSubmatch(wkt, -1) {
		lon, _ := strconv.ParseFloat(numbers[1], 64)
		lat, _ := strconv.ParseFloat(numbers[2], 64)
		points = append(points, osm.Point{Lon: int32(lon * osm.Degree), Lat: int32(lat * osm.Degree)})
	}
	return points
}

// mustDrawAsOsmiumExports checks that a tile of the capital has each road and building that has a
// corner in it, with those corners in their places, and that a tile further out has fewer.
func (s *server) mustDrawAsOsmiumExports(t task, want exported) {
	s.tb.Helper()
	const metre = osm.Degree / 80_000 // east, in Andorra
	var id tile.ID
	for _, layer := range [][3]string{{"buildings", "MULTIPOLYGON", ",building="}, {"roads", "LINESTRING", ",highway="}} {
		var corners []corner
		id, corners = fullestTile(want, layer[1], layer[2])
		drawn := s.readTile(t, id, layer[0])
		for _, c := range corners {
			isNear := func(q osm.Point) bool { return math.Hypot(float64(c.Lon-q.Lon), float64(c.Lat-q.Lat)) < metre }
			if !slices.ContainsFunc(positionsIn(drawn[c.of]), isNear) {
				s.tb.Fatalf("%s lacks its corner at %v, and is drawn as %.300s", c.of, c.Point, drawn[c.of])
			}
		}
		for key := range drawn {
			if want[key] == nil {
				s.tb.Errorf("%s is drawn, and osmium does not have it", key)
			}
		}
		if len(corners) < 50 {
			s.tb.Errorf("only %d corners of %s were checked", len(corners), layer[0])
		}
	}
	if far := get(s.tb, s.tileURL(t, tile.ID{Z: 8, X: id.X >> 6, Y: id.Y >> 6})); !strings.Contains(string(far), "primary") || strings.Contains(string(far), "footway") {
		s.tb.Errorf("a tile of zoom 8 has %d bytes, and should have main roads only", len(far))
	}
}

// corner is a position of a feature.
type corner struct {
	osm.Point
	of string
}

// fullestTile returns the tile with most corners of the features that have a shape and a tag.
func fullestTile(features exported, shape, tag string) (fullest tile.ID, corners []corner) {
	in := map[tile.ID][]corner{}
	for _, key := range slices.Sorted(maps.Keys(features)) {
		for _, line := range features[key] {
			if wkt, tags, _ := strings.Cut(line, " @type="); strings.HasPrefix(wkt, shape) && strings.Contains(tags, tag) {
				for _, p := range positionsIn(wkt) {
					id := tile.At(tile.FullZoom, p)
					if in[id] = append(in[id], corner{p, key}); len(in[id]) > len(in[fullest]) {
						fullest = id
					}
				}
			}
		}
	}
	return fullest, in[fullest]
}

func TestTilesAnswerAsAMapExpects(t *testing.T) {
	t.Parallel()
	p := newPlot(t)
	described := decode[struct {
		Tiles  []string
		Bounds []float64
	}](t, get(t, p.url+"/tiles/1.json"))
	if !slices.Equal(described.Tiles, []string{p.url + "/tiles/1/{z}/{x}/{y}.mvt"}) || !slices.Equal(described.Bounds, []float64{0, 0, 10, 10}) {
		t.Errorf("the TileJSON is %+v", described)
	}
	for path, want := range map[string]int{
		"1/14/0/0.mvt": 200, "1/22/0/0.mvt": 200, "1/23/0/0.mvt": 404, "1/1/2/0.mvt": 404, "1/1/-1/0.mvt": 404, "1/1/0/0.png": 404, "2/0/0/0.mvt": 404, "2.json": 404, "1": 404,
	} {
		if r, err := send(t.Context(), http.MethodGet, p.url+"/tiles/"+path, nil); err != nil || r.status != want {
			t.Errorf("%s gives %d, want %d (%v)", path, r.status, want, err)
		}
	}
	first, err := send(t.Context(), http.MethodGet, p.url+"/tiles/1/0/0/0.mvt", nil)
	check(t, err)
	for _, want := range []int{http.StatusNotModified, http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url+"/tiles/1/0/0/0.mvt", http.NoBody)
		check(t, err)
		request.Header.Set("If-None-Match", first.header.Get("ETag"))
		r, err := client.Do(request)
		check(t, err)
		if check(t, r.Body.Close()); r.StatusCode != want {
			t.Errorf("a tile that the caller has gives %d, want %d", r.StatusCode, want)
		}
		p.edit()
		p.mustCatchUp()
	}
}
