package area

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/textio"
)

// MaxBytes is the size of the longest text that Parse reads.
const MaxBytes = 64 << 20

const (
	maxPoints = 1_000_000 // not counting those that close a ring
	maxItems  = 9_000_000 // commas and lines; bounds memory before points are counted
	maxDepth  = 32
)

// ErrNoGeometry is Parse's error for text in none of its formats, which may
// thus be the name of a region.
var ErrNoGeometry = invalid("this is not WKT, GeoJSON, a .poly file or a box written as west,south,east,north")

var (
	errEmpty    = invalid("the area is empty: it needs a polygon with at least three corners that are not in one line")
	errNotAreal = invalid("points and lines enclose no area: give a polygon")
)

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Parse reads an area from WKT, GeoJSON, a .poly file or a box written as
// "west,south,east,north". Polygons that overlap are united, and points and
// lines beside them are ignored. Every error is a fault.Invalid.
func Parse(text []byte) (*Area, error) {
	if len(text) > MaxBytes {
		return nil, invalid("the area takes more than %d MiB of text: simplify it", MaxBytes>>20)
	}
	s := strings.TrimSpace(strings.ToValidUTF8(string(textio.Decode(text)), "\uFFFD"))
	if s == "" {
		return nil, errEmpty
	}
	if strings.Count(s, ",")+strings.Count(s, "\n") > maxItems {
		return nil, invalid("the area has far more than a million points, or too much other data: simplify it")
	}
	if isBox(s) {
		return parseBox(s)
	}
	var r reader
	parts, err := r.read(s)
	if err != nil {
		return nil, err
	}
	if parts, err = normalize(parts, nil); err != nil {
		return nil, err
	}
	return fromPolygons(parts)
}

// Load reads what String wrote, or another trusted outline in one of Parse's
// formats. It sets no limit on points, checks no validity and splits nothing.
func Load(stored string) (*Area, error) {
	if isBox(stored) {
		return loadBox(stored)
	}
	r := reader{trusted: true}
	parts, err := r.read(strings.TrimSpace(stored))
	if err != nil {
		return nil, err
	}
	return fromPolygons(parts)
}

// reader turns text into polygons, and notes the first position out of range.
type reader struct {
	trusted    bool // no limit on points; longitudes past ±180° are moved there
	outOfRange error
	notAreal   bool // the text holds a point or a line
}

func (r *reader) read(text string) (parts []polygon, err error) {
	switch {
	case endsAsPoly(text):
		parts, err = r.poly(text)
	case strings.HasPrefix(text, "{"):
		parts, err = r.geoJSON(text)
	case wktStart.MatchString(text):
		parts, err = r.wkt(text)
	case strings.HasPrefix(text, "["):
		err = invalid("a list of coordinates is not GeoJSON by itself: give the whole geometry, with its type")
	case polyLine.MatchString(text): // cut short, or with text after its end
		parts, err = r.poly(text)
	case strings.Contains(text, `"coordinates"`) || strings.Contains(text, "(("):
		err = invalid("the area starts with %.20q: give the WKT or GeoJSON alone, with no quotes or comment around it", text)
	default:
		err = ErrNoGeometry
	}
	parts = slices.DeleteFunc(parts, func(p polygon) bool { return len(p) == 0 })
	switch {
	case err != nil:
		return nil, err
	case len(parts) == 0 && r.notAreal:
		return nil, errNotAreal
	}
	return parts, cmp.Or(r.outOfRange, r.checkCount(parts))
}

func (r *reader) checkCount(parts []polygon) error {
	points := 0
	for _, line := range slices.Concat(parts...) {
		points += max(len(line)-1, 1)
	}
	if points > maxPoints && !r.trusted {
		return invalid("the area has %d points, and the limit is a million: simplify it", points)
	}
	return nil
}

// vertex rounds a position as osmium does.
func (r *reader) vertex(lon, lat float64) vertex {
	v := nearest(lon*osm.Degree, lat*osm.Degree)
	if err := checkRange(lon, lat); err != nil {
		if r.outOfRange == nil {
			r.outOfRange = err
		}
		return vertex{}
	}
	if r.trusted {
		v.x = min(max(v.x, -halfTurn), halfTurn)
	}
	return v
}

func checkRange(lon, lat float64) error {
	const north = 90 + 0.5/osm.Degree // all that rounds to the pole
	switch x, y := math.Abs(lon), math.Abs(lat); {
	case x <= 360 && y < north:
		return nil
	case math.IsNaN(x+y) || math.IsInf(x+y, 0):
		return invalid("the position %v %v is not a pair of numbers", lon, lat)
	case x > 1000 || y > 1000:
		return invalid("the position %.10g %.10g looks like metres: convert the area to degrees (WGS 84, EPSG:4326)", lon, lat)
	case y >= north:
		return invalid("latitude %v is outside -90 to 90: longitude comes first, then latitude", lat)
	}
	return errLongitude(lon)
}

func errLongitude(lon float64) error { return invalid("longitude %v is outside -180 to 180", lon) }

// checkDepth refuses brackets nested beyond any real use, before a recursive
// parser meets them. It skips JSON strings.
func checkDepth(text string) error {
	depth, quoted := 0, false
	for n := 0; n < len(text); n++ {
		switch c := text[n]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			n++
		case quoted:
		case c == '(' || c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return invalid("the area's brackets are nested more than %d deep", maxDepth)
			}
		case c == ')' || c == ']' || c == '}':
			depth--
		}
	}
	return nil
}
