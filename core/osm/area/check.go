package area

import (
	"cmp"
	"iter"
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

// segment is an edge with a number that means something to its caller.
type segment struct {
	a, b vertex
	tag  int
}

// meeting is a place where two segments cross or touch.
type meeting struct {
	s, t *segment
	at   vertex
}

// atCorner reports whether the segments merely share an end.
func (m meeting) atCorner() bool { return m.s.endsAt(m.at) && m.t.endsAt(m.at) }

func (s *segment) endsAt(v vertex) bool { return v == s.a || v == s.b }

// meetings sorts the segments from west to east and sweeps over them.
func meetings(segments []segment) iter.Seq[meeting] {
	slices.SortStableFunc(segments, func(s, t segment) int { return cmp.Compare(s.west(), t.west()) })
	return func(yield func(meeting) bool) {
		for n := range segments {
			s := &segments[n]
			east, south, north := max(s.a.x, s.b.x), min(s.a.y, s.b.y), max(s.a.y, s.b.y)
			for m := n + 1; m < len(segments) && segments[m].west() <= east; m++ {
				t := &segments[m]
				if min(t.a.y, t.b.y) > north || max(t.a.y, t.b.y) < south {
					continue
				}
				if at, ok := s.meets(t); ok && !yield(meeting{s, t, at}) {
					return
				}
			}
		}
	}
}

func (s *segment) west() int64 { return min(s.a.x, s.b.x) }

// meets returns a point that two segments with overlapping boxes share.
func (s *segment) meets(t *segment) (vertex, bool) {
	from, to := turn(t.a, t.b, s.a), turn(t.a, t.b, s.b)
	if sameSide(from, to) || sameSide(turn(s.a, s.b, t.a), turn(s.a, s.b, t.b)) {
		return vertex{}, false
	}
	if from == to { // on one line, where the later of the two starts is in both
		return slices.MaxFunc([]vertex{s.start(), t.start()}, compareVertices), true
	}
	share := float64(from) / (float64(from) - float64(to))
	return nearest(float64(s.a.x)+share*float64(s.b.x-s.a.x), float64(s.a.y)+share*float64(s.b.y-s.a.y)), true
}

func (s *segment) start() vertex { return slices.MinFunc([]vertex{s.a, s.b}, compareVertices) }

func sameSide(a, b int64) bool { return a > 0 && b > 0 || a < 0 && b < 0 }

func compareVertices(a, b vertex) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.y, b.y)) }
