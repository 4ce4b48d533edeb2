package area

import (
	"math"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/area/shapes"
)

// MaxBytes is the size of the largest file or text that Parse reads.
const MaxBytes = 64 << 20

// ErrNoGeometry is Parse's error for text in none of its formats, which may
// thus be the name of a region.
var ErrNoGeometry = shapes.ErrUnknown

var errEmpty = invalid("the area is empty: it needs a polygon with at least three corners that are not in one line")

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Parse reads an area of up to a million points from the bytes of a file or text, in
// any format of package shapes. Polygons that overlap are united, small self-crossings
// are mended, and flat polygons are ignored. Every error is a fault.Invalid.
func Parse(data []byte) (*Area, error) {
	if len(data) > MaxBytes {
		return nil, invalid("the area takes more than %d MiB: simplify it", MaxBytes>>20)
	}
	s, err := shapes.Read(data)
	if err != nil {
		return nil, err
	}
	if s.Box != nil {
		return parseBox(s.Box)
	}
	var r rounder
	parts, holes := r.polygons(s.Polygons), r.polygon(s.Holes)
	if r.outOfRange != nil {
		return nil, r.outOfRange
	}
	if parts, err = normalize(parts, holes); err != nil {
		return nil, err
	}
	return fromPolygons(parts)
}

// Load reads what String wrote, or another trusted outline in WKT or GeoJSON.
// It checks no validity, and mends and splits nothing.
func Load(stored string) (*Area, error) {
	s, err := shapes.Read([]byte(stored))
	if err != nil {
		return nil, err
	}
	if s.Box != nil {
		return loadBox(s.Box)
	}
	r := rounder{clamp: true}
	parts := r.polygons(s.Polygons)
	if r.outOfRange != nil {
		return nil, r.outOfRange
	}
	return fromPolygons(parts)
}

// rounder turns degrees into whole units, and notes the first position out of range.
type rounder struct {
	clamp      bool // longitudes past ±180° are moved there
	outOfRange error
}

func (r *rounder) polygons(polygons []shapes.Polygon) []polygon {
	parts := make([]polygon, len(polygons))
	for n, p := range polygons {
		parts[n] = r.polygon(p)
	}
	return parts
}

func (r *rounder) polygon(lines shapes.Polygon) polygon {
	p := make(polygon, len(lines))
	for n, line := range lines {
		vertices := make([]vertex, len(line), len(line)+1)
		for m, position := range line {
			vertices[m] = r.vertex(position)
		}
		p[n] = closed(vertices)
	}
	return p
}

// vertex rounds a position as osmium does.
func (r *rounder) vertex(p shapes.Position) vertex {
	if r.outOfRange == nil {
		r.outOfRange = checkRange(p.X, p.Y)
	}
	v := nearest(p.X*osm.Degree, p.Y*osm.Degree)
	if r.clamp {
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
		return invalid("the position %.10g %.10g looks like metres: state the coordinate system, as a .prj file or SRID=3857; before WKT does, "+
			"or convert the area to degrees (WGS 84, EPSG:4326)", lon, lat)
	case y >= north:
		return invalid("latitude %v is outside -90 to 90: longitude comes first, then latitude", lat)
	}
	return errLongitude(lon)
}

func errLongitude(lon float64) error { return invalid("longitude %v is outside -180 to 180", lon) }
