package feature

import (
	"encoding/binary"
	"iter"
	"math"

	"freshet/core/osm"
)

// Type is the kind of a geometry.
type Type uint8

// The types. Every area is a MultiPolygon, however many parts it has.
const (
	Point Type = iota
	LineString
	MultiPolygon
)

// Types lists the types by rising dimension.
var Types = [...]Type{Point, LineString, MultiPolygon}

// String returns the name that GeoJSON and GeoParquet use.
func (t Type) String() string { return [...]string{"Point", "LineString", "MultiPolygon"}[t] }

// Geometry is a shape that is valid by the rules of Simple Features.
type Geometry struct {
	Type   Type
	Points []osm.Point // of all rings, one after another
	Rings  []Ring      // of a MultiPolygon: each outer ring, followed by its holes
}

// Ring ends with the point that it starts with. An outer ring runs anticlockwise, and a hole clockwise.
type Ring struct {
	Points []osm.Point
	Hole   bool
}

// Bounds returns the smallest box around g.
func (g *Geometry) Bounds() osm.Box {
	box := osm.NoBox
	for _, p := range g.Points {
		box = box.Extend(p)
	}
	return box
}

// Polygons yields each outer ring together with its holes.
func (g *Geometry) Polygons() iter.Seq[[]Ring] {
	return func(yield func([]Ring) bool) {
		for from, to := 0, 1; to <= len(g.Rings); to++ {
			if to < len(g.Rings) && g.Rings[to].Hole {
				continue
			}
			if !yield(g.Rings[from:to]) {
				return
			}
			from = to
		}
	}
}

// The type codes of well-known binary.
const (
	wkbPoint        = 1
	wkbLineString   = 2
	wkbPolygon      = 3
	wkbMultiPolygon = 6
)

// AppendWKB appends g as little-endian well-known binary.
func (g *Geometry) AppendWKB(dst []byte) []byte {
	switch g.Type {
	case Point:
		return appendWKBPoint(appendWKBType(dst, wkbPoint), g.Points[0])
	case LineString:
		return appendWKBPoints(appendWKBType(dst, wkbLineString), g.Points)
	}
	var polygons uint32
	for range g.Polygons() {
		polygons++
	}
	dst = binary.LittleEndian.AppendUint32(appendWKBType(dst, wkbMultiPolygon), polygons)
	for rings := range g.Polygons() {
		dst = binary.LittleEndian.AppendUint32(appendWKBType(dst, wkbPolygon), uint32(len(rings)))
		for _, ring := range rings {
			dst = appendWKBPoints(dst, ring.Points)
		}
	}
	return dst
}

func appendWKBType(dst []byte, code byte) []byte {
	const littleEndian = 1
	return append(dst, littleEndian, code, 0, 0, 0)
}

func appendWKBPoints(dst []byte, points []osm.Point) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(points)))
	for _, p := range points {
		dst = appendWKBPoint(dst, p)
	}
	return dst
}

func appendWKBPoint(dst []byte, p osm.Point) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(p.Lon)/osm.Degree))
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(p.Lat)/osm.Degree))
}

// AppendGeoJSON appends g as a geometry object of RFC 7946.
func (g *Geometry) AppendGeoJSON(dst []byte) []byte {
	dst = append(append(append(dst, `{"type":"`...), g.Type.String()...), `","coordinates":`...)
	switch g.Type {
	case Point:
		dst = appendPosition(dst, g.Points[0])
	case LineString:
		dst = appendPositions(dst, g.Points)
	case MultiPolygon:
		dst = append(dst, '[')
		for rings := range g.Polygons() {
			dst = append(dst, '[')
			for _, ring := range rings {
				dst = append(appendPositions(dst, ring.Points), ',')
			}
			dst = append(closeArray(dst), ',')
		}
		dst = closeArray(dst)
	}
	return append(dst, '}')
}

// closeArray replaces the comma after an array's last element.
func closeArray(dst []byte) []byte { return append(dst[:len(dst)-1], ']') }

func appendPositions(dst []byte, points []osm.Point) []byte {
	dst = append(dst, '[')
	for _, p := range points {
		dst = append(appendPosition(dst, p), ',')
	}
	return closeArray(dst)
}

func appendPosition(dst []byte, p osm.Point) []byte {
	dst = append(osm.AppendDegrees(append(dst, '['), p.Lon), ',')
	return append(osm.AppendDegrees(dst, p.Lat), ']')
}
