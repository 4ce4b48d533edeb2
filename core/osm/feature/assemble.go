package feature

import (
	"cmp"
	"errors"
	"slices"

	"freshet/core/osm"
)

var errNoArea = errors.New("its outline encloses nothing")

// assembler makes an area from lines in any order and direction. A point is in the area
// if a ray from it crosses the lines an odd number of times.
type assembler struct {
	segments []segment
	sweep    sweep
	rings    []ring
	path     []int32 // the segments walked that are in no ring yet
	onPath   []bool  // by vertex
	result   Geometry
}

// ring is a loop of segments that passes no vertex twice.
type ring struct {
	first int32 // its lowest segment in the order of the sweep
	outer int32 // first of the outer ring that it belongs to, which may be itself
}

func (a *assembler) reset() { a.segments = a.segments[:0] }

// add adds a line, which must have no point twice in a row.
func (a *assembler) add(line []osm.Point) {
	for i := 1; i < len(line); i++ {
		left, right := line[i-1], line[i]
		if sweepKey(left) > sweepKey(right) {
			left, right = right, left
		}
		a.segments = append(a.segments, segment{left: left, right: right, ring: none})
	}
}

// assemble returns the area, which is valid until the next call.
func (a *assembler) assemble() (Geometry, error) {
	slices.SortFunc(a.segments, compareSegments)
	if a.dropPairs(); len(a.segments) == 0 {
		return Geometry{}, errNoArea
	}
	if err := a.sweep.run(a.segments); err != nil {
		return Geometry{}, err
	}
	a.rings, a.onPath = a.rings[:0], append(a.onPath[:0], make([]bool, a.sweep.vertices)...)
	for i := range a.segments {
		if a.segments[i].ring == none {
			a.trace(int32(i))
		}
	}
	a.nest()
	return a.geometry(), nil
}

// convex gives what assemble would for a ring that turns the same way at every corner and goes
// round once, as most buildings do. Such a ring needs no sweep.
func (a *assembler) convex(ring []osm.Point) (Geometry, bool) {
	corners := ring[:len(ring)-1]
	west, turn, westEnds := 0, 0, 0
	for i, p := range corners {
		previous, next := corners[(i+len(corners)-1)%len(corners)], ring[i+1]
		side := (&segment{left: previous, right: p}).side(next)
		if side == 0 || side == -turn {
			return Geometry{}, false
		}
		if turn = side; sweepKey(p) < min(sweepKey(previous), sweepKey(next)) {
			west, westEnds = i, westEnds+1
		}
	}
	if westEnds != 1 {
		return Geometry{}, false
	}
	points := append(append(a.result.Points[:0], corners[west:]...), corners[:west+1]...)
	if turn < 0 {
		slices.Reverse(points)
	}
	a.result = Geometry{MultiPolygon, points, append(a.result.Rings[:0], Ring{Points: points})}
	return a.result, true
}

// dropPairs removes equal segments two at a time, which merges rings that share an edge.
func (a *assembler) dropPairs() {
	kept := a.segments[:0]
	for _, s := range a.segments {
		if n := len(kept); n > 0 && kept[n-1] == s {
			kept = kept[:n-1]
		} else {
			kept = append(kept, s)
		}
	}
	a.segments = kept
}

// trace walks once round an edge of the area. Each return to a vertex closes a ring,
// so a hole that touches its outer ring, or another hole, becomes a ring of its own.
func (a *assembler) trace(i int32) {
	for a.segments[i].ring == none {
		a.path, a.onPath[a.segments[i].start] = append(a.path, i), true
		i = a.segments[i].next
		if vertex := a.segments[i].start; a.onPath[vertex] {
			a.closeRing(vertex)
		}
	}
}

// closeRing takes the segments since a vertex off the path, and links them in a circle.
func (a *assembler) closeRing(vertex int32) {
	from := len(a.path) - 1
	for a.segments[a.path[from]].start != vertex {
		from--
	}
	loop := a.path[from:]
	first := slices.Min(loop)
	for n, i := range loop {
		s := &a.segments[i]
		s.ring, s.next, a.onPath[s.start] = first, loop[(n+1)%len(loop)], false
	}
	a.rings, a.path = append(a.rings, ring{first: first}), a.path[:from]
}

// nest puts each hole after its outer ring. Just below a hole's first segment is the edge
// of the same piece of area: its outer ring, or a hole that the sweep met earlier.
func (a *assembler) nest() {
	byFirst := func(r ring, first int32) int { return cmp.Compare(r.first, first) }
	slices.SortFunc(a.rings, func(r, other ring) int { return byFirst(r, other.first) })
	for i, r := range a.rings {
		a.rings[i].outer = r.first
		if first := &a.segments[r.first]; !first.areaAbove {
			below, _ := slices.BinarySearchFunc(a.rings, a.segments[first.below].ring, byFirst)
			a.rings[i].outer = a.rings[below].outer
		}
	}
	slices.SortFunc(a.rings, func(r, other ring) int { return cmp.Or(cmp.Compare(r.outer, other.outer), byFirst(r, other.first)) })
}

// geometry starts each ring at its westernmost point.
func (a *assembler) geometry() Geometry {
	points, rings := slices.Grow(a.result.Points[:0], len(a.segments)+len(a.rings)), a.result.Rings[:0]
	for _, r := range a.rings {
		from, start, hole := len(points), r.first, r.outer != r.first
		if hole {
			start = a.segments[start].next
		}
		points = append(points, a.segments[start].from())
		for i := a.segments[start].next; i != start; i = a.segments[i].next {
			points = append(points, a.segments[i].from())
		}
		points = append(points, points[from])
		rings = append(rings, Ring{points[from:], hole})
	}
	a.result = Geometry{MultiPolygon, points, rings}
	return a.result
}
