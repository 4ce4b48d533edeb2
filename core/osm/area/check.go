package area

import (
	"cmp"
	"math"
	"slices"
)

// valid returns the polygon as one or more valid ones, or says what is wrong.
func (p polygon) valid() ([]polygon, error) {
	if low, high := extent(p...); high.x-low.x > fullTurn {
		return nil, invalid("a polygon spans more than 360 degrees of longitude")
	}
	for _, r := range p {
		if err := r.check(); err != nil {
			return nil, err
		}
	}
	parts := p.untied()
	for _, part := range parts {
		if len(part) > 1 && (part.geometry().Validate() != nil || part.hasStrayHole()) {
			return nil, invalid("the holes of the polygon that starts at %v must lie inside it, apart from its edge and from each other", p[0][0].onMap())
		}
	}
	return parts, nil
}

// hasStrayHole finds a hole outside the outline or inside another hole. Validate lets
// one pass if its first corner touches the other ring.
func (p polygon) hasStrayHole() bool {
	for n, hole := range p[1:] {
		for m, other := range p {
			if m != n+1 && other.surrounds(hole) != (m == 0) {
				return true
			}
		}
	}
	return false
}

// check finds where a ring crosses itself, which simplefeatures does not tell.
func (r ring) check() error {
	if len(r) == 0 {
		return errEmpty
	}
	if len(r.loops()) == 0 {
		return invalid("the ring that starts at %v encloses no area: it needs three corners that are not in one line", r[0].onMap())
	}
	segments := make([]segment, len(r)-1)
	for n := range segments {
		segments[n] = segment{a: r[n], b: r[n+1]}
	}
	for m := range meetings(segments) {
		if !m.atCorner() {
			return invalid("the outline crosses itself at %v", m.at.onMap())
		}
	}
	return nil
}

// untied makes parts and holes of an outline that passes twice through a corner,
// as boundaries joined up from OpenStreetMap's ways do.
func (p polygon) untied() (parts []polygon) {
	for _, loop := range p[0].loops() {
		if n := slices.IndexFunc(parts, func(part polygon) bool { return part[0].surrounds(loop) }); n >= 0 {
			parts[n] = append(parts[n], loop)
		} else {
			parts = append(parts, polygon{loop})
		}
	}
	for _, hole := range p[1:] {
		n := owner(parts, 0, hole)
		parts[n] = append(parts[n], hole.loops()...)
	}
	return parts
}

// loops cuts a ring where a corner recurs, and returns the loops that enclose
// something, largest first.
func (r ring) loops() (loops []ring) {
	var path ring
	visited := map[vertex]int{}
	for _, v := range r {
		start, again := visited[v]
		if !again {
			visited[v], path = len(path), append(path, v)
			continue
		}
		if loop := closed(slices.Clone(path[start:])); !loop.flat() {
			loops = append(loops, loop)
		}
		for _, passed := range path[start+1:] {
			delete(visited, passed)
		}
		path = path[:start+1]
	}
	slices.SortStableFunc(loops, func(a, b ring) int { return cmp.Compare(math.Abs(b.signedArea()), math.Abs(a.signedArea())) })
	return loops
}
