package area

import (
	"archive/zip"
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"freshet/core/fault"
	"freshet/core/testenv"
)

const (
	triangleHex  = "01030000000100000004000000000000000000F03F0000000000000040" + "00000000000008400000000000000040000000000000F03F0000000000001240000000000000F03F0000000000000040"
	triangleKML  = "<Polygon><outerBoundaryIs><LinearRing><coordinates>1,2 3,2 1,4.5 1,2</coordinates></LinearRing></outerBoundaryIs></Polygon>"
	triangleEsri = `{"rings":[[[1,2,9],[1,4.5,9],[3,2,9],[1,2,9]]]}`
	pointJSON    = `{"type":"Point","coordinates":[2,3]}`
)

// pasted lists, for a stored form, what other programs write for it.
var pasted = map[string][]string{
	triangle: {
		triangleHex, `\x` + strings.ToLower(triangleHex), "0x" + triangleHex, "0103000020E6100000" + triangleHex[10:],
		"00800000030000000100000003" + "3FF000000000000040000000000000004000000000000000" + "400800000000000040000000000000004000000000000000" + "3FF000000000000040120000000000004000000000000000",
		" id | name | geom\n----+---+---\n  1 | Point (old) | " + triangleHex + "\n(1 row)\n",
		"-[ RECORD 1 ]---\ncentre | POINT(2 3)\nst_asewkt | SRID=4258;" + triangle,
		" tags | st_asgeojson\n------\n " + `{"type": "boundary"} | ` + triangleJSON + "\n(1 row)",
		"wkt_geom\tfid\tnote\nMultiPolygonZM (((1 2 0 nan, 3 2 0 nan, 1 4.5 0 nan, 1 2 0 nan)))\t1\tPOLYGON((7 7,8 8,7 8))\nNULL\t2\t",
		"EPSG:4326;" + triangle, "WKT,name\n\"" + triangle + "\",Town", "```json\n" + triangleJSON + "\n```", "ST_GeomFromText('" + triangle + "', 4326)",
		"MultiSurface (CurvePolygon (CompoundCurve ((1 2, 3 2),(3 2, 1 4.5, 1 2))))", "LINESTRING(1 2,3 2,1 4.5,1 2)",
		"\x1e" + pointJSON + "\n\x1e" + triangleJSON, "[" + triangleJSON + "]",
		`{"type":"Feature","bbox":"?","transform":7,"properties":{"a":NaN,"b":-Infinity,"NaN":1,"a":2},"geometry":` + triangleJSON + `}`,
		triangleEsri, `{"spatialReference":{"wkid":4326},"features":[{"attributes":{}},{"geometry":` + triangleEsri + `}]}`,
		`{"type":"Topology","transform":{"scale":[1,0.5],"translate":[1,2]},"arcs":[[[0,0],[2,0]],[[0,0],[0,5],[2,-5]]],"objects":{"a":{"type":"GeometryCollection","geometries":[{"type":null},{"type":"Polygon","arcs":[[0,-2]]}]}}}`,
		`[{"place_id":1,"type":"administrative","display_name":"A","geojson":` + triangleJSON + `},{"place_id":2,"display_name":"B","geojson":` + pointJSON + `}]`,
		`[{"place_id":2,"display_name":"A","geojson":` + pointJSON + `},{"place_id":1,"display_name":"A","geotext":"` + triangle + `"}]`,
		`{"place_id":1,"category":"boundary","type":"administrative","centroid":` + pointJSON + `,"geometry":` + triangleJSON + `}`,
		`{"type":"FeatureCollection","geocoding":{},"features":[{"type":"Feature","properties":{"geocoding":{"label":"A"}},"geometry":` + triangleJSON + `}]}`,
		`<?xml version="1.0" encoding="UTF-16"?><kml><Placemark><name>A & B&nbsp;</name><MultiGeometry><Point><coordinates>9,9</coordinates></Point>` + triangleKML + `</MultiGeometry></Placemark></kml>`,
		"<k:kml xmlns:k='k'><k:LineString><k:coordinates>\n1, 2, 0\n3 ,2,0 1,4.5 1,2\n</k:coordinates></k:LineString></k:kml>",
	},
	holed: {
		"POLYGON((0 0,9 0,9 9,0 9),(1 1,2 1,1 2)), POLYGON((20 0,21 0,20 1))",
		"<kml><Polygon><outerBoundaryIs><LinearRing><coordinates>0,0 9,0 9,9 0,9</coordinates></LinearRing></outerBoundaryIs>" +
			"<innerBoundaryIs><LinearRing><coordinates>1,1 1,2 2,1</coordinates></LinearRing></innerBoundaryIs></Polygon>" +
			"<Polygon><outerBoundaryIs><LinearRing><coordinates>20,0 21,0 20,1</coordinates></LinearRing></outerBoundaryIs></Polygon></kml>",
	},
	"1,2,3,4": {
		"BOX(1 2,3 4)", " st_extent\n---\n BOX3D(1 2 0,3 4 0)\n(1 row)", "1.0,2.0 : 3.0,4.0", "1,3,2,4 [EPSG:4326]",
		"111319.491,333958.472,222684.209,445640.110 [EPSG:3857]", `{"xmin":1,"ymin":2,"xmax":3,"ymax":4}`,
		`[{"place_id":1,"type":"city","boundingbox":["2","4","1","3"]}]`,
		`{"type":"FeatureCollection","licence":"ODbL","features":[{"type":"Feature","properties":{"display_name":"A"},"bbox":[1,2,3,4],"geometry":` + pointJSON + `}]}`,
	},
}

var refusedFormats = map[string][]string{
	"EPSG:27700": {
		"// a note\n" + `{"name":"a","crs":"EPSG:27700","type":"Feature","geometry":` + triangleJSON + `}`,
		"SRID=27700;" + triangle, "0103000020346C0000" + triangleHex[10:], "ST_GeomFromText('" + triangle + "',27700)", "1,3,2,4 [EPSG:27700]",
		`{"spatialReference":{"wkid":27700},"features":[{"geometry":` + triangleEsri + `}]}`, "SRID=27700;LINESTRING(1 2,3 2,1 4,1 2)",
		`{"type":"Feature","crs":{"type":"EPSG","properties":{"code":27700}},"geometry":` + triangleJSON + `}`,
		`{"type":"Feature","crs":{"type":"name","name":"EPSG:27700"},"geometry":` + triangleJSON + `}`,
		"SRID=27700 " + triangle, triangle + " [EPSG:27700]",
	},
	"ED50":                                 {`{"spatialReference":{"wkt2":"GEOGCRS[\"ED50\"]"},"geometry":` + triangleEsri + `}`},
	"sides are swapped":                    {"BOX(170 -20,-170 -10)\n" + triangle},
	"2 places":                             {`[{"place_id":1,"geometry":` + triangleJSON + `},{"place_id":2,"geometry":` + triangleJSON + `}]`},
	"has no outline":                       {`[{"place_id":1,"boundingbox":["2","4","1","3"],"geojson":` + pointJSON + `}]`},
	"outside the area's coordinate system": {"SRID=32631;POLYGON((0 0,1e8 0,0 1))"},
	"curved edges":                         {"CURVEPOLYGON(CIRCULARSTRING(0 0,1 1,0 0))", `{"curveRings":[]}`},
	"ends early":                           {triangleHex[:len(triangleHex)-1], "0103000000FFFFFFFFFFFFFFFF"},
	"two columns":                          {" " + triangle + " | POLYGON((0 0,9 0,0 9))"},
	"not part of any":                      {triangle + "\nPOLYGN((0 0,9 0,0 9))"},
	"only some of the features":            {`{"exceededTransferLimit":true,"features":[]}`},
	"has no arc 1":                         {`{"type":"Topology","arcs":[[]],"objects":{"a":{"type":"Polygon","arcs":[[1]]}}}`},
	"more than a million":                  {`{"type":"Topology","arcs":[[` + strings.Repeat("[1,2],", 9999) + `[1,2]]],"objects":{"a":{"type":"Polygon","arcs":[[` + strings.Repeat("0,", 9999) + `0]]}}}`},
	`2 places, such as "A" and "B"`:        {`[{"place_id":1,"display_name":"A","geojson":` + triangleJSON + `},{"place_id":2,"display_name":"B","geojson":` + triangleJSON + `}]`},
	"polygon_geojson=1":                    {`{"place_id":1,"type":"city","geometry":` + pointJSON + `}`},
	"not KML":                              {"<gpx/>"},
	"NetworkLink":                          {"<kml><NetworkLink/></kml>"},
	"KML cannot be read":                   {"<kml>" + triangleKML},
	"KML has the position":                 {strings.Replace(triangleKML, "1,2 3,2", "1,2,3,2", 1)},
	"KML is nested":                        {strings.Repeat("<Folder>", 1000)},
	"zip it together":                      {"\x00\x00\x27\x0a"},
	"damaged or cut short":                 {"PK\x03\x04", zipped("a.shp", "\x00\x00\x27\x0a")},
	"has no file that ends":                {zipped("a.zip", zipped("doc.kml", triangleKML))},
	"GeoPackage cannot be read":            {"SQLite format 3\x00" + strings.Repeat("?", 999)},
}

// zipped takes names and contents in turn.
func zipped(entries ...string) string {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for n := 0; n < len(entries); n += 2 {
		file, _ := z.CreateHeader(&zip.FileHeader{Name: entries[n]})
		_, _ = file.Write([]byte(entries[n+1]))
	}
	_ = z.Close()
	return out.String()
}

func checkRefusal(t *testing.T, data, want string) {
	t.Helper()
	_, err := Parse([]byte(data))
	if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) || errors.Is(err, ErrNoGeometry) {
		t.Errorf("%.80q: got %v, want %q", data, err, want)
	}
}

func TestPastedText(t *testing.T) {
	for want, texts := range pasted {
		for _, text := range texts {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			for _, saved := range []string{text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
				if a, err := Parse([]byte(saved)); err != nil || a.String() != want {
					t.Errorf("%q: got %v, %v", saved, a, err)
					break
				}
			}
		}
	}
}

func TestRefusedFormats(t *testing.T) {
	for want, texts := range refusedFormats {
		for _, text := range texts {
			checkRefusal(t, text, want)
		}
	}
}

func TestKMZ(t *testing.T) {
	latin1 := "<?xml version='1.0' encoding='ISO-8859-1'?><kml><name>Li\xe8ge</name>" + triangleKML + "</kml>"
	if got := parse(t, zipped("__MACOSX/._doc.kml", "\x00\x05", "icon.png", "?", "Doc.KML", latin1)).String(); got != triangle {
		t.Errorf("got %s", got)
	}
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	if _, err := z.CreateRaw(&zip.FileHeader{Name: "doc.kml", Method: zip.Deflate, UncompressedSize64: 1 << 30}); err != nil || z.Close() != nil {
		t.Fatal(err)
	}
	checkRefusal(t, out.String(), "unpacks to more than 128 MiB")
}

func TestSharedAreas(t *testing.T) {
	file := func(name string) string { return string(readFile(t, testenv.Shared(t, "data/osm/areas/"+name))) }
	town := parse(t, file("town.geojson")).String()
	for name := range strings.FieldsSeq("town.kml town.shp.zip esri.json nominatim.json ewkb.txt e4258.wkt closed-line.geojson nan-property.geojson sliver.geojson") {
		if got := parse(t, file(name)).String(); got != town {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if a := parse(t, file("island-as-ring.geojson")); !a.Contains(at(1.52, 42.51)) || !a.Contains(at(1.59, 42.53)) {
		t.Errorf("the town or the island is lost in %s", a)
	}
	if a := parse(t, file("knot.poly")); !a.Contains(at(1.53, 42.5199)) || !a.Contains(at(1.5200015, 42.5200003)) {
		t.Errorf("the knot is mended as %s", a)
	}
	checkRefusal(t, file("ed50.geojson"), "EPSG:4230")
	checkRefusal(t, file("swapped-we.txt"), "swapped")
}

// district has a hole and an island, and lies at the side of a UTM zone.
const district = "MULTIPOLYGON(((5 -42,7 -42,7 -41,5 -42),(6.5 -41.9,6.9 -41.5,6.9 -41.9,6.5 -41.9)),((8 -42,9 -42,8 -41,8 -42)))"

// ogr2ogr returns the path of the district in the format of the name's ending.
func ogr2ogr(tb testing.TB, name string, options ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	source, path := filepath.Join(dir, "district.csv"), filepath.Join(dir, name)
	if err := os.WriteFile(source, fmt.Appendf(nil, "id,WKT\n1,%q\n2,\n", district), 0o600); err != nil {
		tb.Fatal(err)
	}
	testenv.Run(tb, "ogr2ogr", append([]string{"-s_srs", "EPSG:4326", "-nlt", "MULTIPOLYGON", path, source}, options...)...)
	return path
}

func TestFilesOfGDAL(t *testing.T) {
	want := parse(t, district)
	for _, c := range []struct{ name, options, refusal string }{
		{"a.shp.zip", "-t_srs EPSG:32731 -dim XYZM", ""},
		{"a.shp.zip", "-t_srs EPSG:3857", ""},
		{"a.shp.zip", "-t_srs EPSG:4258", ""},
		{"a.shp.zip", "-t_srs EPSG:4230", "GCS_European_1950"},
		{"a.gpkg", "-t_srs EPSG:32732 -dim XYZ", ""},
		{"a.gpkg", "-t_srs EPSG:4230", "ED50"},
		{"a.geojson", "-t_srs EPSG:3857", ""},
		{"a.kml", "-t_srs EPSG:4326 -f KML", ""},
	} {
		data := string(readFile(t, ogr2ogr(t, c.name, strings.Fields(c.options)...)))
		if c.refusal != "" {
			checkRefusal(t, data, c.refusal)
		} else if got := parse(t, data); !slices.EqualFunc(slices.Concat(got.parts...), slices.Concat(want.parts...), ring.equals) {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestLayersOfShapefilesAreUnited(t *testing.T) {
	path := ogr2ogr(t, "a.shp", "-t_srs", "EPSG:32731")
	part := func(ending string) string { return string(readFile(t, strings.TrimSuffix(path, "shp")+ending)) }
	a := parse(t, zipped("d/A.SHP", part("shp"), "d/A.PRJ", "\ufeff"+part("prj"), "__MACOSX/d/._A.SHP", "?", "notes.json", "?",
		"d/b.shp", part("shp"), "d/b.shx", part("shx"), "d/b.prj", strings.Replace(part("prj"), `"Central_Meridian",3.0`, `"Central_Meridian",33.0`, 1)))
	if !a.Contains(at(8.1, -41.9)) || !a.Contains(at(38.1, -41.9)) || a.Contains(at(6.8, -41.8)) {
		t.Errorf("got %s", a)
	}
	checkRefusal(t, zipped("a.shp", part("shp")), "looks like metres")
	checkRefusal(t, zipped("a.shp", part("shp")[:200], "a.prj", part("prj")), "cut short")
}

// geoPackage returns the least that is read as one, in WAL mode as QGIS leaves it.
func geoPackage(tb testing.TB, statements string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "a.gpkg")
	db, err := sql.Open("sqlite3", path)
	if err != nil {
		tb.Fatal(err)
	}
	_, err = db.ExecContext(tb.Context(), `PRAGMA page_size = 512; PRAGMA journal_mode = wal; PRAGMA synchronous = off;
		CREATE TABLE gpkg_spatial_ref_sys AS SELECT 0 srs_id, 'NONE' organization, 0 organization_coordsys_id, 'undefined' definition;
		CREATE TABLE gpkg_geometry_columns AS SELECT 'a b' table_name, 'geom' column_name, 0 srs_id;`+statements)
	if err := errors.Join(err, db.Close()); err != nil {
		tb.Fatal(err)
	}
	return string(readFile(tb, path))
}

const (
	triangleLayer = `CREATE TABLE "a b" AS SELECT x'4750000100000000` + triangleHex + `' geom`
	endlessQuery  = ` AS WITH RECURSIVE n(geom) AS (SELECT NULL UNION ALL SELECT geom FROM n) SELECT * FROM n WHERE geom;`
)

func TestGeoPackageRunsNoView(t *testing.T) {
	if got := parse(t, geoPackage(t, triangleLayer)).String(); got != triangle {
		t.Errorf("got %s", got)
	}
	checkRefusal(t, geoPackage(t, `CREATE VIEW "a b"`+endlessQuery), "is not a table")
	checkRefusal(t, geoPackage(t, `DROP TABLE gpkg_geometry_columns; CREATE VIEW gpkg_geometry_columns`+endlessQuery), "not a GeoPackage")
	checkRefusal(t, geoPackage(t, `CREATE TABLE "a b" (id, geom AS (zeroblob(1e9)))`+`; PRAGMA writable_schema = on; CREATE TABLE x AS SELECT 1;
		UPDATE sqlite_schema SET rootpage = (SELECT rootpage FROM sqlite_schema WHERE name = 'x') WHERE name = 'a b'; DELETE FROM sqlite_schema WHERE name = 'x'`), "cannot be read")
}
