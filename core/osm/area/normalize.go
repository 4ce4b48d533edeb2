package area

import (
	"slices"

	"github.com/peterstace/simplefeatures/geom"

	"freshet/core/osm"
)

// maxCorners limits the pairs of edges that share an end. A full grid of squares
// has about 70,000; a fan of triangles around one point would have millions.
const maxCorners = 200_000

// normalize checks polygons as a user wrote them, and returns the same area as
// polygons that neither overlap nor cross the antimeridian.
func normalize(written []polygon) ([]polygon, error) {
	// Longitudes may run past ±180° from this side, but not lie wholly beyond.
	if low, high := extent(slices.Concat(written...)...); low.x <= high.x && (low.x > halfTurn || high.x < -halfTurn) {
		return nil, errLongitude(float64(low.x) / osm.Degree)
	}
	var parts, pieces []polygon
	for _, p := range written {
		p.unwrap()
		more, err := p.valid()
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	for _, part := range parts {
		more, err := part.split()
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, more...)
	}
	if len(parts) < 2 {
		return pieces, nil
	}
	return unite(pieces)
}

// unite merges polygons that overlap or share an edge. Others stay as they are.
func unite(parts []polygon) ([]polygon, error) {
	touching, err := checkCrossings(parts)
	if err != nil {
		return nil, err
	}
	if !touching && !nested(parts) {
		return parts, nil
	}
	union, err := unionOf(parts)
	if err != nil {
		return nil, invalid("the polygons overlap in a way that cannot be resolved: merge them first")
	}
	return polygonsOf(union, nearest), nil
}

// checkCrossings bounds the work of a union, which has a point for each crossing
// and can so grow with the square of the points given.
func checkCrossings(parts []polygon) (touching bool, err error) {
	var segments []segment
	for n, part := range parts {
		for a, b := range edges(part) {
			segments = append(segments, segment{a, b, n})
		}
	}
	crossings, corners := 0, 0
	for m := range meetings(segments) {
		touching = touching || m.s.tag != m.t.tag
		if m.atCorner() {
			corners++
		} else {
			crossings++
		}
		if crossings > maxPoints || corners > maxCorners {
			return true, invalid("the polygons touch or cross one another too often: merge them first")
		}
	}
	return touching, nil
}

// nested reports whether one of the polygons, whose edges do not meet, lies in
// another, and not in a hole of it.
func nested(parts []polygon) bool {
	for n, outer := range parts {
		for m, inner := range parts {
			around := func(r ring) bool { return r.surrounds(inner[0]) }
			if m != n && around(outer[0]) && !slices.ContainsFunc(outer[1:], around) {
				return true
			}
		}
	}
	return false
}

// unionOf goes pair by pair, because geom.UnionMany fills some of the gaps that
// overlapping polygons enclose.
func unionOf(parts []polygon) (geom.Geometry, error) {
	if len(parts) == 1 {
		return parts[0].geometry().AsGeometry(), nil
	}
	first, err := unionOf(parts[:len(parts)/2])
	if err != nil {
		return geom.Geometry{}, err
	}
	second, err := unionOf(parts[len(parts)/2:])
	if err != nil {
		return geom.Geometry{}, err
	}
	return geom.Union(first, second)
}
