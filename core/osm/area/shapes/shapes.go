// Package shapes reads the polygons out of a file or text in any of the formats that
// people have an area in, and gives them in degrees of WGS 84. It does not check them.
package shapes

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/osm/area/crs"
	"freshet/core/textio"
)

// MaxPoints is the most corners that the polygons may have together.
const MaxPoints = 1_000_000

const (
	maxPositions = 4 * MaxPoints // with those of lines, and those that close a ring
	maxDepth     = 32
)

// Position is a longitude and a latitude, or an easting and a northing.
type Position struct{ X, Y float64 }

// Line is a list of positions. As a ring it may or may not repeat its first.
type Line []Position

// Polygon is a set of rings, in any order and direction.
type Polygon []Line

// Shapes is what a file holds: a box, or else polygons.
type Shapes struct {
	Box      Line // the south-west and north-east corners, as written
	Polygons []Polygon
	Holes    []Line // those that belong to no polygon in particular
}

// ErrUnknown is the error for data in none of the formats.
var ErrUnknown = invalid("this is not WKT, GeoJSON, KML, a zipped Shapefile, a GeoPackage, a .poly file or a box written as west,south,east,north")

var (
	errTooMany = invalid("the area has more than a million points: simplify it, or leave out the layers that you do not need")
	errTooDeep = invalid("the area is nested more than %d deep", maxDepth)
)

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Read tells the format by the content. Closed lines count as polygons if there are
// no others. Every error is a fault.Invalid.
func Read(data []byte) (*Shapes, error) {
	var r reader
	read := r.file
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("PK\x05\x06")) {
		read = r.archive
	}
	if err := read(data); err != nil {
		return nil, err
	}
	return r.result()
}

// reader collects shapes from one or more files.
type reader struct {
	Shapes
	lines                             []Polygon // the lines of each feature
	linesErr                          error     // it matters only if the lines are needed
	hasPoints                         bool
	positions, jsonObjects, jsonItems int // so far, for the limits
}

func (r *reader) file(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte("SQLite format 3\x00")):
		return r.geoPackage(data)
	case bytes.HasPrefix(data, []byte(shapefileMagic)):
		return invalid("a .shp file alone does not say which coordinate system it is in: zip it together with its .prj file")
	case startsAsWKB(data):
		return r.wkb(data)
	}
	return r.text(strings.TrimSpace(strings.ToValidUTF8(string(textio.Decode(data)), "\uFFFD")))
}

func (r *reader) text(text string) error {
	switch {
	case text == "":
		return nil
	case endsAsPoly(text):
		return r.poly(text)
	case isBox(text):
		return r.box(text)
	case strings.ContainsAny(text[:1], "{[\x1e"):
		return r.json(text)
	case text[0] == '<':
		return r.kml(text)
	}
	found, err := r.rows(text)
	switch {
	case found || err != nil:
		return err
	case polyLine.MatchString(text[:min(len(text), 4096)]): // cut short, or with text after its end
		return r.poly(text)
	}
	return ErrUnknown
}

// count is called before room is made for more positions.
func (r *reader) count(positions int) error {
	if r.positions += positions; r.positions > maxPositions {
		return errTooMany
	}
	return nil
}

// in runs read, and converts what that added from the system which it returns. A
// system that is not supported does no harm to a layer of points.
func (r *reader) in(read func() (system, error)) error {
	polygons, lines := len(r.Polygons), len(r.lines)
	stated, err := read()
	if err != nil || stated == nil {
		return err
	}
	convert, err := stated()
	if err == nil {
		err = reproject(slices.Concat(r.Polygons[polygons:], r.lines[lines:]), convert)
	}
	if err != nil && len(r.Polygons) == polygons {
		if len(r.lines) > lines {
			r.linesErr = err
		}
		return nil
	}
	return err
}

// system looks up the coordinate system that a file states. It is nil if none is stated.
type system func() (crs.System, error)

// srid returns the system with an EPSG code. PostGIS writes 0 or -1 for none.
func srid(code int) system {
	if code <= 0 {
		return nil
	}
	return func() (crs.System, error) { return crs.FromCode(code) }
}

func reproject(polygons []Polygon, convert crs.System) error {
	for _, line := range slices.Concat(polygons...) {
		for n, p := range line {
			if line[n].X, line[n].Y = convert(p.X, p.Y); math.IsNaN(line[n].X) {
				return invalid("the position %.10g %.10g lies outside the area's coordinate system", p.X, p.Y)
			}
		}
	}
	return nil
}

func (r *reader) result() (*Shapes, error) {
	r.Polygons = slices.DeleteFunc(r.Polygons, func(p Polygon) bool { return len(p) == 0 })
	if len(r.Polygons) > 0 && r.Box != nil {
		if err := r.boxAsPolygon(r.Box[0], r.Box[1], crs.Degrees); err != nil {
			return nil, err
		}
		r.Box = nil
	}
	if len(r.Polygons) == 0 && r.Box == nil {
		if err := r.useLines(); err != nil {
			return nil, err
		}
	}
	points := 0
	for _, ring := range append(slices.Concat(r.Polygons...), r.Holes...) {
		if points += len(ring); ring.isClosed() {
			points--
		}
	}
	if points > MaxPoints {
		return nil, invalid("the area has %d points, and the limit is a million: simplify it, or leave out the layers that you do not need", points)
	}
	return &r.Shapes, nil
}

func (r *reader) useLines() error {
	if r.linesErr != nil {
		return r.linesErr
	}
	lines := slices.Concat(r.lines...)
	for _, line := range lines {
		if len(line) > 0 && !line.isClosed() {
			return invalid("points and lines enclose no area, and the line from %v %v does not end where it starts: give a polygon", line[0].X, line[0].Y)
		}
	}
	if len(lines) == 0 && r.hasPoints {
		return invalid("points and lines enclose no area: give a polygon")
	}
	r.Polygons = r.lines
	return nil
}

func (l Line) isClosed() bool { return len(l) > 1 && l[0] == l[len(l)-1] }
