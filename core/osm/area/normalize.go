package area

import (
	"cmp"
	"slices"

	"freshet/core/osm"
)

// maxMended is the share of an area that its self-crossings may affect. Digitising
// and rounding leave knots far smaller; above it, the points are out of order.
const maxMended = 0.01

// normalizer makes valid polygons of those that a user wrote.
type normalizer struct {
	budget
	mended    float64 // the size of all knots
	worst     float64 // the size of those of the worst ring
	worstKnot vertex
}

// normalize returns the union of the polygons, less the loose holes, as polygons that
// neither overlap nor cross the antimeridian. What is valid already stays as written.
func normalize(written []polygon, holes []ring) ([]polygon, error) {
	// Longitudes may run past ±180° from this side, but not lie wholly beyond.
	if low, high := extent(slices.Concat(written...)...); low.x <= high.x && (low.x > halfTurn || high.x < -halfTurn) {
		return nil, errLongitude(float64(low.x) / osm.Degree)
	}
	var n normalizer
	parts, err := n.cleanAll(written)
	if err != nil {
		return nil, err
	}
	if n.mended > maxMended*flatSize(parts) {
		return nil, invalid("the outline crosses itself at %v: its points are out of order, as in a bow tie", n.worstKnot)
	}
	if len(parts) < 2 && len(holes) == 0 {
		return parts, nil
	}
	var loose []polygon
	for _, hole := range holes {
		loose = append(loose, polygon{hole})
	}
	if loose, err = n.cleanAll(loose); err != nil {
		return nil, err
	}
	united, err := n.union(appendRings(appendRings(nil, 1, slices.Concat(parts...)...), -1, slices.Concat(loose...)...))
	return asWritten(united, slices.Concat(append(parts, reversedRings(slices.Concat(loose...)))...)), err
}

func (n *normalizer) cleanAll(written []polygon) (parts []polygon, err error) {
	for _, p := range written {
		more, err := n.clean(p)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	return parts, nil
}

// clean returns one polygon as valid ones. Where its rings lie decides which are
// holes, because files list them in any order and direction.
func (n *normalizer) clean(p polygon) ([]polygon, error) {
	if p = slices.DeleteFunc(p, func(r ring) bool { return len(r) < 4 }); len(p) == 0 {
		return nil, nil
	}
	p.unwrap()
	var loops polygon
	for _, r := range p {
		if low, high := extent(r); high.x-low.x > fullTurn && low.y > -quarterTurn && high.y < quarterTurn {
			return nil, invalid("a polygon spans more than 360 degrees of longitude")
		}
		loops = append(loops, r.loops()...)
	}
	filled := make([][]polygon, len(loops))
	for i, loop := range loops {
		var err error
		if filled[i], err = n.fill(loop); err != nil {
			return nil, err
		}
	}
	if len(loops) == 1 {
		return filled[0], nil
	}
	return n.nest(filled)
}

// fill returns all that a ring goes round, and notes how much of that lies in knots.
func (n *normalizer) fill(r ring) ([]polygon, error) {
	if r.signedArea() < 0 {
		slices.Reverse(r)
	}
	segments := appendRings(nil, 1, r)
	cuts, err := n.findCuts(segments)
	if low, high := extent(r); err != nil || len(cuts) == 0 && low.x >= -halfTurn && high.x <= halfTurn {
		return []polygon{{r}}, err
	}
	o, err := newOverlay(divided(segments, cuts))
	if err != nil {
		return nil, err
	}
	parts := o.polygons(func(winding int) bool { return winding != 0 })
	if len(cuts) > 0 {
		n.noteKnots(o.polygons(func(winding int) bool { return winding < 0 || winding > 1 }), cuts)
	}
	return parts, nil
}

// noteKnots remembers a crossing on the largest knot, to name it in a refusal.
func (n *normalizer) noteKnots(knots []polygon, cuts []cut) {
	size := flatSize(knots)
	if n.mended += size; size <= n.worst {
		return
	}
	corners := map[vertex]bool{}
	for v := range edges(slices.MaxFunc(knots, func(p, q polygon) int { return cmp.Compare(p[0].signedArea(), q[0].signedArea()) })) {
		corners[v] = true
	}
	at := slices.IndexFunc(cuts, func(c cut) bool { return corners[c.at] && !c.at.onAntimeridian() })
	n.worst, n.worstKnot = size, cuts[max(at, 0)].at
}

// asWritten gives the rings that an overlay left alone their first corners and their
// order back, because tasks compare their areas as text.
func asWritten(parts []polygon, written []ring) []polygon {
	indexes := make(map[[2]vertex]int, len(written))
	for n, r := range written {
		indexes[r.westernEdge()] = n
	}
	order := make(map[*vertex]int, len(written))
	for _, part := range parts {
		for n, r := range part {
			if index, ok := indexes[r.westernEdge()]; ok && r.equals(written[index]) {
				part[n], order[&written[index][0]] = written[index], index
			}
		}
	}
	compare := func(r, s ring) int { return cmp.Compare(order[&r[0]], order[&s[0]]) }
	for _, part := range parts {
		slices.SortStableFunc(part[1:], compare)
	}
	slices.SortStableFunc(parts, func(p, q polygon) int { return compare(p[0], q[0]) })
	return parts
}

func reversedRings(rings []ring) polygon {
	out := make(polygon, len(rings))
	for n, r := range rings {
		out[n] = r.reversed()
	}
	return out
}
