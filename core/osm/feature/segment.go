package feature

import (
	"cmp"

	"freshet/core/osm"
)

// segment is a straight piece of an outline. Its left end has the lower sweepKey, so an
// upright segment counts as leaning slightly to the right.
type segment struct {
	left, right osm.Point

	// The sweep sets these. Rings run with the area on their left hand, which is
	// from left to right where the area is above.
	areaAbove bool
	below     int32 // the segment just under the left end
	next      int32 // the segment that follows along the edge of the same piece of area
	start     int32 // the number of the vertex at which a ring enters the segment

	ring int32 // once it is traced
}

const none = -1

// sweepKey orders points from west to east, and then from south to north.
func sweepKey(p osm.Point) int64 { return int64(p.Lon)<<32 + int64(p.Lat) }

// side is 1 if p is above the segment's line, -1 if it is below, and 0 if it is on it.
// It is exact: for points on the globe, neither product overflows.
func (s *segment) side(p osm.Point) int {
	x, y := int64(s.left.Lon), int64(s.left.Lat)
	return cmp.Compare((int64(s.right.Lon)-x)*(int64(p.Lat)-y), (int64(s.right.Lat)-y)*(int64(p.Lon)-x))
}

// crosses reports whether two segments meet at a point that is an end of neither.
func (s *segment) crosses(other *segment) bool {
	return s.side(other.left)*s.side(other.right) < 0 && other.side(s.left)*other.side(s.right) < 0
}

// from returns the end at which a ring enters the segment.
func (s *segment) from() osm.Point {
	if s.areaAbove {
		return s.left
	}
	return s.right
}

// compareSegments orders segments by their left ends, and then from the bottom up.
func compareSegments(a, b segment) int {
	if a.left != b.left {
		return cmp.Compare(sweepKey(a.left), sweepKey(b.left))
	}
	return cmp.Or(b.side(a.right), cmp.Compare(sweepKey(a.right), sweepKey(b.right)))
}
