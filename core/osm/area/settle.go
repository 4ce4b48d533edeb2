package area

import (
	"slices"

	"github.com/peterstace/simplefeatures/geom"

	"freshet/core/osm"
)

// maxMeetings bounds the work of uniting polygons, which can otherwise grow
// with the square of their points.
const maxMeetings = 40_000

// settle checks polygons as a user wrote them, and returns the same area as
// polygons that neither overlap nor cross the antimeridian.
func settle(parts []polygon) ([]polygon, error) {
	if len(parts) == 0 {
		return nil, errEmpty
	}
	// Longitudes may run past ±180° from this side, but not lie wholly beyond.
	if low, high := extent(slices.Concat(parts...)...); low.x <= high.x {
		if low.x > halfTurn || high.x < -halfTurn {
			return nil, errLongitude(float64(low.x) / osm.Degree)
		}
	}
	var pieces []polygon
	for _, part := range parts {
		part.unwrap()
		if err := part.check(); err != nil {
			return nil, err
		}
		more, err := part.split()
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, more...)
	}
	return unite(pieces)
}

func (p polygon) check() error {
	if low, high := extent(p...); high.x-low.x > fullTurn {
		return invalid("a polygon spans more than 360 degrees of longitude")
	}
	for _, r := range p {
		if err := r.check(); err != nil {
			return err
		}
	}
	if len(p) > 1 && p.geometry().Validate() != nil {
		return invalid("the holes of the polygon that starts at %v must lie inside it, apart from its edge and from each other", p[0][0])
	}
	return nil
}

// check finds where a ring crosses itself, which simplefeatures does not tell.
func (r ring) check() error {
	if len(r) == 0 {
		return errEmpty
	}
	if r.flat() {
		return invalid("the ring that starts at %v encloses no area: it needs three corners that are not in one line", r[0])
	}
	segments := make([]segment, len(r)-1)
	for n := range segments {
		segments[n] = segment{r[n], r[n+1], n}
	}
	for m := range meetings(segments) {
		if apart := max(m.s.tag-m.t.tag, m.t.tag-m.s.tag); apart != 1 && apart != len(segments)-1 {
			return invalid("the outline crosses or touches itself at %v", m.at.onMap())
		}
	}
	return nil
}

// unite merges polygons that overlap or share an edge. Others stay as they are.
func unite(parts []polygon) ([]polygon, error) {
	if len(parts) < 2 {
		return parts, nil
	}
	var segments []segment
	shapes := make([]geom.Polygon, len(parts))
	for n, part := range parts {
		shapes[n] = part.geometry()
		for a, b := range edges(part) {
			segments = append(segments, segment{a, b, n})
		}
	}
	count := 0
	for m := range meetings(segments) {
		if m.s.tag != m.t.tag {
			count++
		}
		if count > maxMeetings {
			return nil, invalid("the polygons cross one another more than 40,000 times: merge them first")
		}
	}
	all := geom.NewMultiPolygon(shapes)
	if all.Validate() == nil {
		return parts, nil
	}
	members := all.AsGeometry().Dump()
	union, err := geom.UnionMany(members)
	if err != nil {
		return nil, invalid("the polygons overlap in a way that cannot be resolved: merge them first")
	}
	return polygonsOf(union, nearest), nil
}
