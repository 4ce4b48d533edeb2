package area

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"freshet/core/fault"
)

// checkAnyInput holds for all data: it is refused in words for the user, or gives a valid area.
func checkAnyInput(t *testing.T, data []byte) {
	a, err := Parse(data)
	if err != nil {
		if fault.CodeOf(err) != fault.Invalid {
			t.Fatalf("%v is no fault", err)
		}
		return
	}
	checkStoredForm(t, a)
	for v := range edges(a.parts...) {
		if v.onMap() != v || !a.Contains(v.point()) {
			t.Fatalf("%s lacks its vertex %v", a, v)
		}
	}
}

// addTexts seeds a target with the short examples that start with one of some characters.
func addTexts(f *testing.F, starts string) {
	for _, examples := range []map[string][]string{spellings, pasted, refusedFormats} {
		for _, text := range slices.Concat(slices.Collect(maps.Values(examples))...) {
			if len(text) < 2000 && (starts == "" || strings.ContainsAny(text[:1], starts)) {
				f.Add([]byte(text))
			}
		}
	}
}

// FuzzParse reaches WKT, WKB, rows, boxes, .poly files and archives.
func FuzzParse(f *testing.F) {
	addTexts(f, "")
	wkb, _ := hex.DecodeString(triangleHex)
	f.Add(wkb)
	f.Add([]byte("MULTIPOLYGON(((170 0,-170 0,-170 10),(-175 1,-174 1,-174 2)),((171 -1,189 3,175 9)))"))
	f.Add([]byte("POLYGON((-170 -70,-60 -65,60 -68,170 -72),(0 -80,9 -80,9 -71,4 -71,4.1 -70.9,4.1 -71.1,0 -72))"))
	f.Fuzz(checkAnyInput)
}

func FuzzJSON(f *testing.F) {
	addTexts(f, "{[")
	f.Fuzz(checkAnyInput)
}

func FuzzKML(f *testing.F) {
	addTexts(f, "<")
	f.Fuzz(checkAnyInput)
}

func FuzzGeoPackage(f *testing.F) {
	f.Add([]byte(geoPackage(f, triangleLayer)))
	f.Add([]byte(geoPackage(f, `CREATE VIEW "a b"`+endlessQuery)))
	f.Fuzz(checkAnyInput)
}

// FuzzShapefile zips its files itself, since changed bytes would fail an archive's checksums.
func FuzzShapefile(f *testing.F) {
	header := func(words uint32) []byte {
		return append(binary.BigEndian.AppendUint32(append([]byte{0, 0, 0x27, 0x0a}, make([]byte, 20)...), words), make([]byte, 72)...)
	}
	shp, _ := binary.Append(append(header(110), 0, 0, 0, 1, 0, 0, 0, 56), binary.LittleEndian, [12]uint32{0: 5, 9: 1, 10: 4})
	for _, ordinate := range []float64{1, 2, 1, 4.5, 3, 2, 1, 2} {
		shp = binary.LittleEndian.AppendUint64(shp, math.Float64bits(ordinate))
	}
	const degrees = `GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984"],PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]]`
	if got := parse(f, zipped("a.shp", string(shp), "a.prj", degrees)).String(); got != triangle {
		f.Fatalf("the seed gives %s", got)
	}
	f.Add(shp, []byte{}, degrees)
	f.Add(shp, append(header(54), 0, 0, 0, 50, 0, 0, 0, 56),
		`PROJCS["a",`+degrees+`,PROJECTION["Transverse_Mercator"],PARAMETER["Scale_Factor",0.9996],UNIT["Meter",1],AUTHORITY["EPSG","1"]]`)
	f.Fuzz(func(t *testing.T, shp, shx []byte, prj string) {
		entries := []string{"a.shp", string(shp), "a.prj", prj}
		if len(shx) > 0 {
			entries = append(entries, "a.shx", string(shx))
		}
		checkAnyInput(t, []byte(zipped(entries...)))
	})
}
