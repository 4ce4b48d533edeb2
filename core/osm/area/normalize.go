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

// unwrap rewrites a polygon that jumps from 179° to -179° as one that runs on
// to 181°, with its holes on the same side as its outline.
func (p polygon) unwrap() {
	for n, r := range p {
		if r.jumps() {
			p[n] = r.unwrapped()
		}
	}
	low, high := extent(p[0])
	for _, hole := range p[1:] {
		switch from, to := extent(hole); {
		case to.x < low.x && high.x > halfTurn:
			hole.shift(fullTurn)
		case from.x > high.x && low.x < -halfTurn:
			hole.shift(-fullTurn)
		}
	}
}

// jumps reports whether the ring steps between the far east and the far west.
// A long edge from Iceland to Kamchatka is no such step, nor one that merely
// ends at ±180°, nor the side of a box drawn around nearly all the world.
func (r ring) jumps() bool {
	low, high := extent(r)
	if low.x < -halfTurn || high.x > halfTurn || high.x-low.x > 350*osm.Degree && high.y-low.y > 120*osm.Degree {
		return false
	}
	off := slices.DeleteFunc(slices.Clone(r), func(v vertex) bool { return v.x == halfTurn || v.x == -halfTurn })
	for n, a := range off {
		if b := off[(n+1)%len(off)]; min(a.x, b.x) < -quarterTurn && max(a.x, b.x) > quarterTurn {
			return true
		}
	}
	return false
}

// unwrapped takes every edge the short way round. If the ring does not close
// then, it was drawn on the flat map, as Antarctica is, and stays as it is.
func (r ring) unwrapped() ring {
	out := slices.Clone(r)
	var offset int64
	for n := 1; n < len(r); n++ {
		if step := r[n].x - r[n-1].x; step > halfTurn {
			offset -= fullTurn
		} else if step < -halfTurn {
			offset += fullTurn
		}
		out[n].x += offset
	}
	if offset != 0 {
		return r
	}
	return slices.Compact(out)
}

// split cuts a valid polygon at ±180° and moves the pieces onto the map.
func (p polygon) split() (pieces []polygon, err error) {
	low, high := extent(p[0])
	if low.x >= -halfTurn && high.x <= halfTurn {
		return []polygon{p}, nil
	}
	for _, centre := range []int64{0, fullTurn, -fullTurn} {
		if high.x <= centre-halfTurn || low.x >= centre+halfTurn {
			continue
		}
		world := polygon{rectangle(vertex{centre - halfTurn, -halfTurn}, vertex{centre + halfTurn, halfTurn})}
		piece, err := geom.Intersection(p.geometry().AsGeometry(), world.geometry().AsGeometry())
		if err != nil {
			return nil, invalid("the polygon cannot be split at longitude 180: give a part for each side")
		}
		pieces = append(pieces, polygonsOf(piece, func(x, y float64) vertex { return nearest(x-float64(centre), y) })...)
	}
	return pieces, nil
}

// onMap returns the same place with a longitude within ±180°.
func (v vertex) onMap() vertex {
	if v.x > halfTurn {
		v.x -= fullTurn
	} else if v.x < -halfTurn {
		v.x += fullTurn
	}
	return v
}
